/* A DNS client. */
#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

/* With its length in front, as TCP has it. */
static size_t make_query(uint8_t *frame, const char *name, int type)
{
    static uint8_t id;
    const uint8_t header[2 + NS_HFIXEDSZ] = {0, 0, 0x12, ++id, 0x01, 0, 0, 1};
    size_t length = sizeof(header);
    memcpy(frame, header, length);
    for (size_t size; (size = strcspn(name, ".")); name += size + (name[size] == '.')) {
        frame[length++] = size;
        memcpy(frame + length, name, size);
        length += size;
    }
    memcpy(frame + length, (uint8_t[]){0, 0, type, 0, ns_c_in}, 5);
    frame[1] = length + 5 - 2;
    return length + 5;
}

static void run_lookup(int argc, char **argv)
{
    const char *how = workload_word(argc, argv, 1), *name = workload_word(argc, argv, 4);
    int is_tcp = strcmp(how, "tcp") == 0 || strcmp(how, "split") == 0;
    /* An IPv4 address as ::ffff:a.b.c.d is sent as IPv4. */
    struct sockaddr_in6 server = {.sin6_family = AF_INET6,
                                  .sin6_port = htons(NS_DEFAULTPORT),
                                  .sin6_addr.s6_addr = {[10] = 0xff, 0xff}};
    if (strlen(name) > 200 || (inet_pton(AF_INET, argv[2], server.sin6_addr.s6_addr + 12) != 1 &&
                               inet_pton(AF_INET6, argv[2], &server.sin6_addr) != 1))
        workload_die("bad name or server");
    int fd = (int)workload_check(socket(AF_INET6, is_tcp ? SOCK_STREAM : SOCK_DGRAM, 0), "socket");
    workload_check(connect(fd, (void *)&server, sizeof(server)), "connect");
    for (long left = workload_number(argc, argv, 5, 1); left > 0; left--) {
        uint8_t frame[NS_PACKETSZ];
        size_t length = make_query(frame, name, strcmp(argv[3], "A") == 0 ? ns_t_a : ns_t_aaaa);
        size_t start = strcmp(how, "tcp") == 0 ? 0 : 2;
        if (strcmp(how, "split") == 0) {
            setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
            send(fd, frame, 2, 0);
        }
        workload_check(send(fd, frame + start, length - start, 0), "send");
        if (strcmp(how, "forget") != 0)
            recv(fd, frame, sizeof(frame), 0);
    }
    close(fd);
}
WORKLOAD_COMMAND(run_lookup, "lookup", "udp|tcp|split|forget SERVER A|AAAA NAME [N]",
                 "ask; `split` is TCP in two segments, and `forget` is UDP with no wait");
