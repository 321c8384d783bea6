/* Who else is in a target's network namespace, and which of its processes are not. */
#pragma once

#include "container/owners.h"

/* A zeroed one is closed. */
struct network_sharing {
    uint64_t namespace_id;
    bool is_hosts;
    /* The other containers in it; they belong to `all`. */
    struct {
        VEC_OF(const struct target *);
    } containers;
    /* Host PIDs of the target's members that have moved to another network namespace. */
    struct pid_list strays;
    /* Its status is 0 unless some runtime's containers could not be listed. */
    struct error problem;
    struct target_list all; /* every live container, unless nothing shares the namespace */
};

/* Costs a look at each container, and a `list` if it is shared. Needs INSPECT_CAPABILITIES. */
int network_sharing_find(const struct target *target, struct network_sharing *sharing,
                         struct error *err);
void network_sharing_close(struct network_sharing *sharing);
