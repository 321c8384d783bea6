/* Servers for the probes to talk to. Each listens on every address of its namespace. */
#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static int serve(long port, int type)
{
    struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    int fd = (int)workload_check(socket(AF_INET6, type, 0), "socket");
    workload_check(bind(fd, (void *)&any, sizeof(any)), "bind");
    if (type == SOCK_STREAM)
        workload_check(listen(fd, 512), "listen");
    return fd;
}

/* The last line comes only after the client has closed its half. */
static void *echo_stream(void *argument)
{
    int fd = (int)(intptr_t)argument;
    char bytes[16384];
    long total = 0;
    for (ssize_t got; (got = read(fd, bytes, sizeof(bytes))) > 0; total += got)
        send(fd, bytes, got, MSG_NOSIGNAL);
    send(fd, bytes, snprintf(bytes, sizeof(bytes), "%ld bytes\n", total), MSG_NOSIGNAL);
    close(fd);
    return NULL;
}

static void *as_argument(long fd)
{
    return (void *)(intptr_t)fd;
}

static void *accept_clients(void *argument)
{
    for (long fd; (fd = accept((int)(intptr_t)argument, NULL, NULL)) >= 0;)
        workload_thread(echo_stream, as_argument(fd));
    workload_die("accept: %m");
}

static void *echo_datagrams(void *argument)
{
    int fd = (int)(intptr_t)argument;
    char bytes[65536];
    struct sockaddr_in6 client;
    socklen_t size = sizeof(client);
    for (ssize_t got; (got = recvfrom(fd, bytes, sizeof(bytes), 0, (void *)&client, &size)) >= 0;)
        sendto(fd, bytes, got, 0, (void *)&client, size);
    workload_die("recvfrom: %m");
}

static void run_echo(int argc, char **argv)
{
    long port = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    workload_thread(accept_clients, as_argument(serve(port, SOCK_STREAM)));
    workload_thread(echo_datagrams, as_argument(serve(port, SOCK_DGRAM)));
}
WORKLOAD_COMMAND(run_echo, "echo", "PORT", "echo UDP and TCP, and end TCP with a line \"N bytes\"");

static void *dismiss_clients(void *argument)
{
    for (;;)
        close(accept((int)(intptr_t)argument, NULL, NULL));
    return argument;
}

static void run_dismiss(int argc, char **argv)
{
    long port = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    workload_thread(dismiss_clients, as_argument(serve(port, SOCK_STREAM)));
}
WORKLOAD_COMMAND(run_dismiss, "tcp-dismiss", "PORT", "accept each connection, and close it");

static char **zone; /* NAME ADDRESS NAME ADDRESS ... */

enum {
    MESSAGE_MAX = 512,
    ANSWER_MAX = 28,
};

static size_t add_answer(uint8_t *message, size_t length, int type, const char *text)
{
    uint8_t size = type == ns_t_a ? 4 : 16;
    uint8_t answer[ANSWER_MAX] = {0xc0, NS_HFIXEDSZ, 0, type, 0, ns_c_in, 0, 0, 0, 30, 0, size};
    if (length + sizeof(answer) > MESSAGE_MAX ||
        inet_pton(type == ns_t_a ? AF_INET : AF_INET6, text, answer + 12) != 1)
        return length;
    memcpy(message + length, answer, 12 + size);
    message[7]++;
    return length + 12 + size;
}

/* Turns a query into its reply. A name that starts with "big" needs TCP. */
static size_t answer_query(uint8_t *message, size_t length, int is_udp)
{
    char name[MESSAGE_MAX] = "";
    size_t at = NS_HFIXEDSZ;
    for (; at < length && message[at] && at + message[at] < length; at += message[at] + 1)
        sprintf(name + strlen(name), "%s%.*s", *name ? "." : "", message[at], message + at + 1);
    if (at + 5 > length)
        return 0;
    int type = message[at + 2];
    dprintf(STDOUT_FILENO, "query %s %s\n", name, type == ns_t_a ? "A" : "AAAA");
    length = at + 5;
    message[2] |= 0x80;
    message[3] = strncmp(name, "broken", 6) == 0 ? ns_r_servfail : ns_r_nxdomain;
    memset(message + 6, 0, 6);
    if (is_udp && strncmp(name, "big", 3) == 0) {
        message[2] |= 0x02;
        message[3] = ns_r_noerror;
        return length;
    }
    for (char **entry = zone; entry[0] && entry[1]; entry += 2) {
        if (strcmp(entry[0], name) == 0) {
            message[3] = ns_r_noerror;
            length = add_answer(message, length, type, entry[1]);
        }
    }
    return length;
}

static void *answer_datagrams(void *argument)
{
    int fd = (int)(intptr_t)argument;
    uint8_t message[MESSAGE_MAX];
    struct sockaddr_in6 client;
    socklen_t size = sizeof(client);
    for (ssize_t got;
         (got = recvfrom(fd, message, sizeof(message), 0, (void *)&client, &size)) >= 0;)
        sendto(fd, message, answer_query(message, got, 1), 0, (void *)&client, size);
    workload_die("recvfrom: %m");
}

static void *answer_streams(void *argument)
{
    for (int fd; (fd = accept((int)(intptr_t)argument, NULL, NULL)) >= 0; close(fd)) {
        uint8_t frame[2 + MESSAGE_MAX];
        while (recv(fd, frame, 2, MSG_WAITALL) == 2 && frame[0] < MESSAGE_MAX >> 8) {
            ssize_t got = recv(fd, frame + 2, frame[0] << 8 | frame[1], MSG_WAITALL);
            if (got <= 0)
                break;
            size_t length = answer_query(frame + 2, got, 0);
            frame[0] = length >> 8;
            frame[1] = length;
            send(fd, frame, 2 + length, MSG_NOSIGNAL);
        }
    }
    workload_die("accept: %m");
}

static void run_dns(int argc, char **argv)
{
    int has_port = argc % 2 == 0;
    long port = has_port ? workload_number(argc, argv, 1, WORKLOAD_REQUIRED) : NS_DEFAULTPORT;
    zone = argv + 1 + has_port;
    workload_thread(answer_datagrams, as_argument(serve(port, SOCK_DGRAM)));
    workload_thread(answer_streams, as_argument(serve(port, SOCK_STREAM)));
}
WORKLOAD_COMMAND(run_dns, "dns", "[PORT] [NAME ADDRESS]...", "a name server that logs each query");
