/* Sockets of every family, and TCP held in every state. All traffic stays on loopback. */
#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "workload.h"

static int open_socket(int family, int type, int protocol)
{
    return (int)workload_check(socket(family, type, protocol), "socket");
}

static void set_option(int fd, int level, int name, int value)
{
    workload_check(setsockopt(fd, level, name, &value, sizeof(value)), "setsockopt");
}

/* From now on nothing reaches it, so its peer waits for an answer in vain. */
static void deafen(int fd)
{
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    struct sock_fprog program = {1, &drop};
    workload_check(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)),
                   "filter");
}

static struct sockaddr_in loopback(long port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
}

static int listen_on(long port)
{
    struct sockaddr_in address = loopback(port);
    int fd = open_socket(AF_INET, SOCK_STREAM, 0);
    workload_check(bind(fd, (void *)&address, sizeof(address)), "bind");
    workload_check(listen(fd, 16), "listen");
    return fd;
}

/* Over loopback a handshake is over before connect() returns, blocking or not. */
static int connect_to(long port, int flags)
{
    struct sockaddr_in address = loopback(port);
    int fd = open_socket(AF_INET, SOCK_STREAM | flags, 0);
    if (connect(fd, (void *)&address, sizeof(address)) < 0 && !flags)
        workload_die("connect: %m");
    return fd;
}

typedef struct Pair {
    int client, server;
} Pair;

static Pair pair_on(long port)
{
    int listener = listen_on(port);
    Pair pair = {connect_to(port, 0), (int)workload_check(accept(listener, NULL, NULL), "accept")};
    close(listener);
    return pair;
}

static void half_close(Pair pair)
{
    char byte;
    shutdown(pair.client, SHUT_WR);
    workload_check(read(pair.server, &byte, 1), "read");
    /* The acknowledgement would otherwise be delayed. */
    set_option(pair.server, IPPROTO_TCP, TCP_QUICKACK, 1);
}

static void run_tcp_states(int argc, char **argv)
{
    long port = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    Pair established = pair_on(port);
    set_option(established.client, SOL_SOCKET, SO_KEEPALIVE, 1);
    workload_check(write(established.client, "unread", 6), "write");

    deafen(listen_on(port + 1));
    connect_to(port + 1, SOCK_NONBLOCK); /* SYN-SENT */

    set_option(listen_on(port + 2), IPPROTO_TCP, TCP_DEFER_ACCEPT, 900);
    connect_to(port + 2, 0); /* SYN-RECV */

    half_close(pair_on(port + 3)); /* FIN-WAIT-2 and CLOSE-WAIT */

    Pair waiting = pair_on(port + 4);
    half_close(waiting);
    close(waiting.server);
    close(waiting.client); /* TIME-WAIT */

    Pair last = pair_on(port + 5);
    half_close(last);
    deafen(last.client);
    shutdown(last.server, SHUT_WR); /* LAST-ACK */

    Pair crossing = pair_on(port + 6);
    deafen(crossing.server);
    shutdown(crossing.client, SHUT_WR);
    shutdown(crossing.server, SHUT_WR); /* CLOSING and FIN-WAIT-1 */
}
WORKLOAD_COMMAND(run_tcp_states, "tcp-states", "PORT", "hold every TCP state, on seven ports");

static void run_tcp_silent(int argc, char **argv)
{
    deafen(listen_on(workload_number(argc, argv, 1, WORKLOAD_REQUIRED)));
}
WORKLOAD_COMMAND(run_tcp_silent, "tcp-silent", "PORT", "listen on 127.0.0.1, and drop every SYN");

static void run_tcp_overflow(int argc, char **argv)
{
    long port = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    workload_check(listen(listen_on(port), 0), "listen");
    connect_to(port, 0);
    for (long left = workload_number(argc, argv, 2, WORKLOAD_REQUIRED); left > 0; left--)
        close(connect_to(port, SOCK_NONBLOCK));
}
WORKLOAD_COMMAND(run_tcp_overflow, "tcp-overflow", "PORT N", "overflow an accept queue N times");

static void run_ipv6_sockets(int argc, char **argv)
{
    long port = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    const char *device = workload_word(argc, argv, 3);
    for (int is_v6_only = 0; is_v6_only <= 1; is_v6_only++) {
        struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(port + is_v6_only)};
        int fd = open_socket(AF_INET6, SOCK_STREAM, 0);
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, is_v6_only);
        workload_check(bind(fd, (void *)&any, sizeof(any)), "bind");
        workload_check(listen(fd, 16), "listen");
        if (!is_v6_only) {
            connect_to(port, 0);
            workload_check(accept(fd, NULL, NULL), "accept");
        }
    }
    struct sockaddr_in6 scoped = {.sin6_family = AF_INET6,
                                  .sin6_port = htons(port + 2),
                                  .sin6_scope_id = if_nametoindex(device)};
    inet_pton(AF_INET6, workload_word(argc, argv, 2), &scoped.sin6_addr);
    int fd = open_socket(AF_INET6, SOCK_STREAM, 0);
    workload_check(bind(fd, (void *)&scoped, sizeof(scoped)), "bind");
    workload_check(listen(fd, 16), "listen");
}
WORKLOAD_COMMAND(run_ipv6_sockets, "ipv6-sockets", "PORT LINK_LOCAL DEVICE",
                 "dual-stack, IPv6-only and link-local listeners, and a v4-mapped connection");

static void run_unix_sockets(int argc, char **argv)
{
    static const int types[] = {SOCK_STREAM, SOCK_SEQPACKET, SOCK_DGRAM};
    const char *name = workload_word(argc, argv, 1);
    for (size_t i = 0; i < (name[0] == '@' ? 3 : 1); i++) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        size_t length = strnlen(name, sizeof(address.sun_path) - 1);
        for (size_t at = 0; at < length; at++)
            address.sun_path[at] = name[at] == '@' ? '\0' : name[at];
        length += offsetof(struct sockaddr_un, sun_path);
        int server = open_socket(AF_UNIX, types[i], 0);
        int client = open_socket(AF_UNIX, types[i], 0);
        workload_check(bind(server, (void *)&address, length), "bind");
        if (types[i] != SOCK_DGRAM)
            workload_check(listen(server, 16), "listen");
        workload_check(connect(client, (void *)&address, length), "connect");
        if (types[i] != SOCK_DGRAM)
            workload_check(accept(server, NULL, NULL), "accept");
        workload_check(write(client, "unread", 6), "write");
    }
}
WORKLOAD_COMMAND(run_unix_sockets, "unix-sockets", "PATH|@NAME",
                 "a listener and a connection; of each type for an abstract name");

static void run_raw_sockets(int argc, char **argv)
{
    (void)argc, (void)argv;
    /* Protocols that nothing sends, so that the queues stay empty. */
    open_socket(AF_INET, SOCK_RAW, IPPROTO_GRE);
    open_socket(AF_PACKET, SOCK_RAW, htons(ETH_P_RARP));
    struct sockaddr_ll device = {.sll_family = AF_PACKET,
                                 .sll_protocol = htons(ETH_P_802_EX1),
                                 .sll_ifindex = (int)if_nametoindex("lo")};
    workload_check(bind(open_socket(AF_PACKET, SOCK_DGRAM, 0), (void *)&device, sizeof(device)),
                   "bind");
    struct sockaddr_nl port = {.nl_family = AF_NETLINK, .nl_pid = 2000000000};
    workload_check(
        bind(open_socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), (void *)&port, sizeof(port)),
        "bind");
}
WORKLOAD_COMMAND(run_raw_sockets, "raw-sockets", "", "raw, packet and netlink sockets");

static void run_own_network(int argc, char **argv)
{
    (void)argc, (void)argv;
    workload_check(unshare(CLONE_NEWNET), "unshare");
}
WORKLOAD_COMMAND(run_own_network, "own-network", "", "move to a new network namespace");
