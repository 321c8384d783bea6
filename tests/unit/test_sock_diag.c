/* What sock_diag answers, for real sockets in a network namespace of the test's own. */
#include "unit.h"

#include <sched.h>
#include <sys/un.h>

#include "applets/net/ss/listing.h"
#include "base/file.h"

/* More than the first datagram of a dump has room to name. */
enum {
    WAITING = 2500
};

/* Both sockets are in a new namespace. Skips the test without the right to make one. */
static void open_apart(int *listener, struct nl_sock **diag)
{
    static const struct sockaddr_un name = {AF_UNIX, "\0busy"};
    AUTO_CLOSE int home = file_open(AT_FDCWD, "/proc/self/ns/net", O_RDONLY);
    if (unshare(CLONE_NEWNET) < 0) {
        assert_int_equal(errno, EPERM);
        print_message("a network namespace takes root\n");
        skip();
    }
    *listener = socket(AF_UNIX, SOCK_STREAM, 0);
    bool is_ready = bind(*listener, (const struct sockaddr *)&name, sizeof(name)) == 0 &&
                    listen(*listener, WAITING) == 0;
    for (int i = 0; is_ready && i < WAITING; i++) {
        AUTO_CLOSE int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
        is_ready = connect(client, (const struct sockaddr *)&name, sizeof(name)) == 0;
    }
    int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
    assert_int_equal(setns(home, CLONE_NEWNET), 0);
    assert_true(is_ready);
    assert_int_equal(netlink_adopt(fd, NETLINK_SOCK_DIAG, diag), 0);
}

UNIT_TEST(net_a_long_unix_accept_queue_does_not_end_the_dump)
{
    AUTO_CLOSE int listener = -1;
    AUTO_NETLINK struct nl_sock *diag = NULL;
    open_apart(&listener, &diag);
    AUTO(socket_table_free) struct socket_table table = {0};
    const struct socket_query query = {
        .kinds = UNIX_SOCKETS, .states = ALL_SOCKET_STATES, .with_details = true};
    assert_int_equal(sockets_read(diag, -1, &query, &table, NULL), 0);
    assert_int_equal(table.count, 1);
    assert_int_equal(table.items[0].receive_queue, WAITING);
}

UNIT_TEST(net_the_delayed_ack_timer_has_its_name)
{
    /* IDIAG_TIMER_DELACK, which older headers lack. */
    const struct socket_entry entry = {.family = AF_INET, .timer = 5, .timer_msec = 40};
    AUTO_BUFFER struct buffer text = {0};
    listing_add_details(&(struct socket_listing){.with_timers = true}, &entry, &text);
    assert_string_equal(text.data, " timer:(delack,040ms,0)");
}
