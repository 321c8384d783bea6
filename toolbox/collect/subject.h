/* How workers know a target again, so that they back off from one that blocks. */
#pragma once

#include "container/target.h"

/* For worker_batch.subject. A PID has at most 22 bits, and the start time tells its users apart. */
static inline uint64_t target_subject(const struct target *target)
{
    return target->container.start_ticks << 22 | (uint64_t)target->container.host_pid;
}
