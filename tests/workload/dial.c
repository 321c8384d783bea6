/* Outgoing connections, whatever comes of them. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "loopback.h"
#include "workload.h"

enum {
    PATIENCE_MSEC = 50
};

/* Another socket takes the whole address pair first. */
static void connect_from_same_port(int fd, const Address *peer)
{
    Address own = {.any.sa_family = peer->any.sa_family};
    socklen_t size = sizeof(own);
    int first = (int)workload_check(socket(peer->any.sa_family, SOCK_STREAM, 0), "socket");
    setsockopt(first, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    workload_check(bind(first, &own.any, size), "bind");
    workload_check(connect(first, &peer->any, sizeof(*peer)), "connect");
    workload_check(getsockname(first, &own.any, &size), "getsockname");
    workload_check(bind(fd, &own.any, size), "bind");
}

static void run_dial(int argc, char **argv)
{
    Address address = parse_address(argc, argv);
    const char *way = workload_word(argc, argv, 3);
    bool blocks = strcmp(way, "block") == 0;
    int fd = (int)workload_check(
        socket(address.any.sa_family, SOCK_STREAM | (blocks ? 0 : SOCK_NONBLOCK), 0), "socket");
    if (strcmp(way, "expire") == 0)
        setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){PATIENCE_MSEC}, sizeof(int));
    if (strcmp(way, "twice") == 0)
        connect_from_same_port(fd, &address);
    bool waits = connect(fd, &address.any, sizeof(address)) < 0 && errno == EINPROGRESS;
    if (strcmp(way, "leave") == 0)
        return;
    /* Some programs ask for the result with a second call. */
    if (waits && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1,
                      strcmp(way, "give-up") == 0 ? PATIENCE_MSEC : -1) > 0)
        (void)!connect(fd, &address.any, sizeof(address));
    close(fd);
}
WORKLOAD_COMMAND(run_dial, "dial", "ADDRESS PORT block|poll|give-up|expire|leave|twice",
                 "try one connection, and wait for it in that way");
