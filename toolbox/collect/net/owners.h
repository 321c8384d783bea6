/* The processes that hold a namespace's sockets. They need not be the target's own. */
#pragma once

#include "collect/net/sharing.h"
#include "kernel/net/socket_holders.h"
#include "kernel/net/sockets.h"

struct socket_owner {
    pid_t host_pid;
    pid_t pid; /* as its own container sees it; the host's number for a process in none */
    char comm[COMM_SIZE];
    bool is_member;
    const char *container; /* NULL for a process in none; borrowed from the target or sharing */
};

/* Starts zeroed. */
struct socket_owners {
    VEC_OF(struct socket_owner);
    /* By inode, then from the highest PID and descriptor down. `process` indexes the owners. */
    struct socket_hold_list holds;
    /* Where in `holds` each of `range_count` equal ranges of inodes starts, and the last ends. */
    uint32_t *range_starts;
    size_t range_count;
    unsigned range_bits;
    struct socket_hold_reader reader;
    struct pid_list visited;
    size_t unreadable_processes;
    int unreadable_reason; /* a negative errno */
    /* Sockets of the table that have an inode, and yet no holder that was found. */
    size_t unclaimed_sockets;
};

/*
 * Reads the table as target_read_sockets() does. If it is a large one, a second thread reads the
 * members' descriptors meanwhile, and socket_owners_find() goes on from there.
 */
int socket_owners_read_table(const struct target *target, const struct socket_query *query,
                             struct socket_table *table, struct socket_owners *owners,
                             struct error *err);
/*
 * Reads the descriptors of the target's members and of the containers that share its namespace.
 * Other processes in the namespace are read only if it is the host's, or sockets are left over.
 * With a NULL `sharing`, only the members are read. Needs INSPECT_CAPABILITIES.
 */
int socket_owners_find(const struct target *target, const struct network_sharing *sharing,
                       const struct socket_table *table, struct socket_owners *owners,
                       struct error *err);
void socket_owners_free(struct socket_owners *owners);

/* The holds on one socket, which lie side by side. Returns how many there are. */
size_t socket_owners_of(const struct socket_owners *owners, const struct socket_entry *entry,
                        const struct socket_hold **first);
