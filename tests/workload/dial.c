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

static void run_dial(int argc, char **argv)
{
    Address address = parse_address(argc, argv);
    const char *way = workload_word(argc, argv, 3);
    bool blocks = strcmp(way, "block") == 0;
    int fd = (int)workload_check(
        socket(address.any.sa_family, SOCK_STREAM | (blocks ? 0 : SOCK_NONBLOCK), 0), "socket");
    if (strcmp(way, "expire") == 0)
        setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){PATIENCE_MSEC}, sizeof(int));
    bool waits = connect(fd, &address.any, sizeof(address)) < 0 && errno == EINPROGRESS;
    if (strcmp(way, "leave") == 0)
        return;
    /* Some programs ask for the result with a second call. */
    if (waits && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1,
                      strcmp(way, "give-up") == 0 ? PATIENCE_MSEC : -1) > 0)
        (void)!connect(fd, &address.any, sizeof(address));
    close(fd);
}
WORKLOAD_COMMAND(run_dial, "dial", "ADDRESS PORT block|poll|give-up|expire|leave",
                 "try one connection, and wait for it in that way");
