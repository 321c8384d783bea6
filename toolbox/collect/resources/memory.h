/* A target's memory limit, set against the host's memory. */
#pragma once

#include "container/target.h"
#include "kernel/resources/memory.h"

/* /proc/meminfo, in bytes. What cannot be read is unknown. */
struct host_memory {
    struct figure total;
    struct figure free;
    struct figure available;
    struct figure shared;
    struct figure cache; /* buffers, page cache and reclaimable slab */
    struct figure swap_total;
    struct figure swap_free;
};

struct host_memory host_memory_read(const struct host *host);

/*
 * The most that the target can use: the tightest limit, or the host's memory if that is less, if
 * there is no limit, or if the target has no memory cgroup of its own.
 */
struct figure target_memory_capacity(const struct target *target);
