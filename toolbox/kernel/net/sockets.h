/* The sockets of one network namespace, from sock_diag or else from /proc/net. */
#pragma once

#include "base/error.h"
#include "kernel/net/address.h"
#include "kernel/net/netlink.h"

/* In the order in which they are listed. */
enum socket_kind {
    SOCKET_NETLINK,
    SOCKET_PACKET_RAW,
    SOCKET_PACKET_DGRAM,
    SOCKET_UNIX_STREAM,
    SOCKET_UNIX_DGRAM,
    SOCKET_UNIX_SEQPACKET,
    SOCKET_RAW,
    SOCKET_UDP,
    SOCKET_TCP,
    SOCKET_KIND_COUNT,
};

/* The kernel's numbers for TCP's states, which the other families borrow. */
enum socket_state {
    SOCKET_ESTABLISHED = 1,
    SOCKET_SYN_SENT,
    SOCKET_SYN_RECV,
    SOCKET_FIN_WAIT_1,
    SOCKET_FIN_WAIT_2,
    SOCKET_TIME_WAIT,
    SOCKET_UNCONNECTED,
    SOCKET_CLOSE_WAIT,
    SOCKET_LAST_ACK,
    SOCKET_LISTEN,
    SOCKET_CLOSING,
    SOCKET_STATE_COUNT,
};

#define SOCKET_BIT(kind_or_state) (1U << (kind_or_state))

enum {
    PACKET_SOCKETS = SOCKET_BIT(SOCKET_PACKET_RAW) | SOCKET_BIT(SOCKET_PACKET_DGRAM),
    UNIX_SOCKETS = SOCKET_BIT(SOCKET_UNIX_STREAM) | SOCKET_BIT(SOCKET_UNIX_DGRAM) |
                   SOCKET_BIT(SOCKET_UNIX_SEQPACKET),
    INET_SOCKETS = SOCKET_BIT(SOCKET_RAW) | SOCKET_BIT(SOCKET_UDP) | SOCKET_BIT(SOCKET_TCP),
    ALL_SOCKETS = SOCKET_BIT(SOCKET_KIND_COUNT) - 1,
    ALL_SOCKET_STATES = SOCKET_BIT(SOCKET_STATE_COUNT) - 1,
};

/* Kept small, since a namespace can hold a million. */
struct socket_entry {
    uint8_t kind;
    uint8_t family;
    uint8_t state;
    uint8_t timer; /* none, retransmit, keepalive, time-wait, zero-window probe, delayed ACK */
    uint8_t retransmits;
    bool is_dual_stack : 1; /* an IPv6 socket that is known to take IPv4 too */
    bool is_from_proc : 1;  /* then it has no cookie, attributes or, if it listens, send_queue */
    uint16_t protocol;      /* of a netlink or packet socket */
    /*
     * The port is a raw socket's protocol, a UNIX socket's inode, a netlink socket's port id, or a
     * packet socket's interface. Only IP sockets have addresses.
     */
    struct endpoint local;
    struct endpoint peer;
    /* Bytes; for a listener, the connections that wait for accept() and the most that may. */
    uint32_t receive_queue;
    uint32_t send_queue;
    uint32_t inode; /* 0 if no process holds it: not accepted yet, or closed already */
    uint32_t uid;
    uint32_t interface; /* that it is bound to, or 0 */
    uint32_t timer_msec;
    uint32_t path_offset;       /* for socket_path() */
    uint32_t attributes_offset; /* for socket_attributes() */
    uint64_t cookie;
};

struct socket_table {
    VEC_OF(struct socket_entry);
    struct buffer extras;
    unsigned kinds_from_proc; /* those for which the kernel has no diag module */
};

struct socket_query {
    unsigned kinds;  /* SOCKET_BIT()s */
    unsigned states; /* SOCKET_BIT()s */
    bool skip_ipv4;
    bool skip_ipv6;
    /* Any of these keeps each socket's attributes. */
    bool with_details;
    bool with_memory;
    bool with_tcp_info;
    /* If set, only the sockets that it accepts are kept. The path is NULL where there is none. */
    bool (*accept)(const struct socket_entry *entry, const char *path, const void *context);
    const void *context;
    /* If set, it is given each socket in place of the table, which then takes no memory. */
    void (*visit)(void *visitor, const struct socket_entry *entry, const char *path,
                  struct attributes attributes);
    void *visitor;
};

/*
 * Adds to the table. `diag` is a NETLINK_SOCK_DIAG socket, or NULL if the kernel has none, and
 * `net_fd` is /proc/PID/net for the same namespace.
 */
int sockets_read(struct nl_sock *diag, int net_fd, const struct socket_query *query,
                 struct socket_table *table, struct error *err);
/* Adds the TCP sockets of a dump that `ss -D` saved. */
int sockets_replay(struct buffer *dump, const struct socket_query *query,
                   struct socket_table *table);
void socket_table_free(struct socket_table *table);

/* A UNIX socket's path, with @ for each NUL of an abstract name; NULL if it has none. */
const char *socket_path(const struct socket_table *table, const struct socket_entry *entry);
/* The *_DIAG_* attributes of its family; empty unless the query asked for them. */
struct attributes socket_attributes(const struct socket_table *table,
                                    const struct socket_entry *entry);

/* As ss writes them: "tcp", "u_str"; "ESTAB", "TIME-WAIT". */
const char *socket_kind_name(enum socket_kind kind);
const char *socket_state_name(enum socket_state state);

static inline bool socket_is_inet(const struct socket_entry *entry)
{
    return entry->family == AF_INET || entry->family == AF_INET6;
}
