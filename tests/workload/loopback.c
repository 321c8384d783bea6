/* Listeners and established connections. */
#include <arpa/inet.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "loopback.h"
#include "workload.h"

#define BACKLOG 128

Address parse_address(int argc, char **argv)
{
    const char *host = workload_word(argc, argv, 1);
    in_port_t port = htons((uint16_t)workload_number(argc, argv, 2, WORKLOAD_REQUIRED));
    Address v4 = {.v4 = {.sin_family = AF_INET, .sin_port = port}};
    Address v6 = {.v6 = {.sin6_family = AF_INET6, .sin6_port = port}};

    if (inet_pton(AF_INET, host, &v4.v4.sin_addr) == 1)
        return v4;
    if (inet_pton(AF_INET6, host, &v6.v6.sin6_addr) == 1)
        return v6;
    workload_die("%s: '%s' is not an IP address", argv[0], host);
}

static int new_socket(const Address *address, int type)
{
    return (int)workload_check(socket(address->any.sa_family, type, 0), "socket");
}

/* Fills in the port if it was 0. */
static int bound_socket(Address *address, int type)
{
    int fd = new_socket(address, type);
    socklen_t size = sizeof(*address);

    workload_check(bind(fd, &address->any, size), "bind");
    workload_check(getsockname(fd, &address->any, &size), "getsockname");
    return fd;
}

static int tcp_listener(Address *address)
{
    int fd = bound_socket(address, SOCK_STREAM);

    workload_check(listen(fd, BACKLOG), "listen");
    return fd;
}

static void run_tcp_listen(int argc, char **argv)
{
    Address address = parse_address(argc, argv);

    tcp_listener(&address);
}
WORKLOAD_COMMAND(run_tcp_listen, "tcp-listen", "ADDRESS PORT", "listen, and never accept");

static void run_udp_listen(int argc, char **argv)
{
    Address address = parse_address(argc, argv);

    bound_socket(&address, SOCK_DGRAM);
}
WORKLOAD_COMMAND(run_udp_listen, "udp-listen", "ADDRESS PORT", "bind, and never read");

/* Binding first proves that the address is local, so no packet can leave the machine. */
static void run_tcp_pairs(int argc, char **argv)
{
    Address address = parse_address(argc, argv);
    int listener = tcp_listener(&address);

    for (long left = workload_number(argc, argv, 3, 1); left > 0; left--) {
        int client = new_socket(&address, SOCK_STREAM);

        workload_check(connect(client, &address.any, sizeof(address)), "connect");
        workload_check(accept(listener, NULL, NULL), "accept");
    }
}
WORKLOAD_COMMAND(run_tcp_pairs, "tcp-pairs", "ADDRESS PORT [N]",
                 "listen, and hold both ends of N connections");

static void run_udp_pair(int argc, char **argv)
{
    Address address = parse_address(argc, argv);

    bound_socket(&address, SOCK_DGRAM);
    int client = new_socket(&address, SOCK_DGRAM);
    workload_check(connect(client, &address.any, sizeof(address)), "connect");
}
WORKLOAD_COMMAND(run_udp_pair, "udp-pair", "ADDRESS PORT",
                 "bind, and connect a second socket to it");
