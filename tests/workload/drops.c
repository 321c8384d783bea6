/* Packets that the kernel drops, and traffic in which it drops none. */
#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

static Address address_of(const char *text, long port)
{
    Address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET, text, &address.v4.sin_addr) == 1)
        address.any.sa_family = AF_INET;
    else if (inet_pton(AF_INET6, text, &address.v6.sin6_addr) != 1)
        workload_die("not an address: %s", text);
    return address;
}

static int open_socket(int family, int type)
{
    return (int)workload_check(socket(family, type, 0), "socket");
}

static void run_udp_send(int argc, char **argv)
{
    const char *text = workload_word(argc, argv, 1);
    long port = workload_number(argc, argv, 2, WORKLOAD_REQUIRED);
    long count = workload_number(argc, argv, 3, WORKLOAD_REQUIRED);
    long ports = workload_number(argc, argv, 4, 1);
    int fd = open_socket(address_of(text, port).any.sa_family, SOCK_DGRAM);
    for (long i = 0; i < count; i++) {
        Address to = address_of(text, port + i % ports);
        /* A firewall rule makes it fail. */
        sendto(fd, "lost", 4, 0, &to.any, sizeof(to));
    }
    close(fd);
}
WORKLOAD_COMMAND(run_udp_send, "udp-send", "ADDRESS PORT N [PORTS]",
                 "send N datagrams, over so many ports");

static void converse(const Address *address, int listener, int server_closes_first)
{
    char byte;
    int client = open_socket(address->any.sa_family, SOCK_STREAM);
    workload_check(connect(client, &address->any, sizeof(*address)), "connect");
    int server = (int)workload_check(accept(listener, NULL, NULL), "accept");
    workload_check(write(client, "?", 1), "write");
    workload_check(read(server, &byte, 1), "read");
    close(server_closes_first ? server : client);
    workload_check(read(server_closes_first ? client : server, &byte, 1), "read");
    close(server_closes_first ? client : server);
}

static void leave_unread(const Address *address)
{
    int fd = open_socket(address->any.sa_family, SOCK_DGRAM);
    workload_check(bind(fd, &address->any, sizeof(*address)), "bind");
    workload_check(sendto(fd, "?", 1, 0, &address->any, sizeof(*address)), "sendto");
    close(fd);
}

static void run_healthy(int argc, char **argv)
{
    Address address =
        address_of(workload_word(argc, argv, 1), workload_number(argc, argv, 2, WORKLOAD_REQUIRED));
    int listener = open_socket(address.any.sa_family, SOCK_STREAM);
    workload_check(bind(listener, &address.any, sizeof(address)), "bind");
    workload_check(listen(listener, 8), "listen");
    for (int i = 0; i < 10; i++)
        converse(&address, listener, i % 2);
    close(listener);
    leave_unread(&address);

    int pair[2];
    workload_check(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), "socketpair");
    workload_check(write(pair[0], "?", 1), "write");
    close(pair[1]);
    close(pair[0]);

    struct nlmsghdr request = {sizeof(request), NLMSG_NOOP, NLM_F_REQUEST | NLM_F_ACK, 0, 0};
    int netlink = open_socket(AF_NETLINK, SOCK_RAW);
    workload_check(write(netlink, &request, sizeof(request)), "write");
    close(netlink);
}
WORKLOAD_COMMAND(run_healthy, "healthy", "ADDRESS PORT",
                 "TCP that ends well, and sockets closed with unread data");
