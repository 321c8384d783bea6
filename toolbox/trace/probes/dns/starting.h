/*
 * The networks of containers that are still being made. A program looks names up in its first
 * millisecond, before its runtime's record can be found. But the runtime's own first process is in
 * the new cgroup and namespaces well before that, so a socket opened then can keep the packets
 * until the cgroup has a name.
 */
#pragma once

#include "trace/networks.h"

struct starting_network {
    /* It is wanted once it has a name. It has left when it is not, or when its time is over. */
    struct traced_network network;
    uint64_t cgroup;
    uint64_t until_usec;
};

/* A zeroed one is empty. An entry does not move. */
struct starting_networks {
    VEC_OF(struct starting_network *);
    uint64_t looked_usec;
};

/*
 * Closes those that had left, and adds none that is wanted in `known` already. Returns when to call
 * it again, or NO_DEADLINE.
 */
uint64_t starting_networks_update(struct starting_networks *starting,
                                  const struct trace_networks *known,
                                  const struct trace_names *names);
struct traced_network *starting_networks_find(const struct starting_networks *starting,
                                              uint64_t id);
void starting_networks_close(struct starting_networks *starting);
