/* What the two sources of kernel/net/sockets.h have in common. */
#pragma once

#include "kernel/net/sockets.h"

/* One dump, or one file of /proc/net. */
struct socket_source {
    unsigned kinds;
    int family;
    int protocol;
    const char *file;
};

struct socket_reading {
    const struct socket_source *source;
    const struct socket_query *query;
    struct socket_table *table;
    uint32_t own_inode; /* of the socket that asks, which is none of the namespace's own */
};

/* Adds the socket to the table if the query wants it. */
void socket_reading_offer(const struct socket_reading *reading, const struct socket_entry *entry,
                          const char *path, struct attributes attributes);

enum socket_kind unix_socket_kind(int type);

int sock_diag_dump(struct nl_sock *diag, struct socket_reading *reading);
/* TCP over IPv4 and IPv6 in one dump, mixed. */
int sock_diag_dump_all_tcp(struct nl_sock *diag, struct socket_reading *reading);
/* A netlink_visitor whose context is the reading. */
int sock_diag_decode(struct nlmsghdr *message, void *context);

int proc_net_read(int net_fd, const struct socket_reading *reading);
/* Cuts the line in place. One that does not parse, such as the header, is -EINVAL. */
int proc_net_decode(char *line, const struct socket_reading *reading);
