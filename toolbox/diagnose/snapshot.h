/* Filling in a snapshot from a live target. What fails becomes a `problem`, and the rest goes on.
 */
#pragma once

#include "base/alloc.h"
#include "collect/resources/usage.h"
#include "diagnose/incident.h"

/* The cgroup and network counters, which are quick and so mark the window's ends. */
void snapshot_read_counters(const struct target *target, const struct usage_probe *probe,
                            struct snapshot *snapshot);
/* Processes and sockets; for the last snapshot, open files and mounts too. */
void snapshot_read_details(const struct target *target, bool is_last, struct snapshot *snapshot);

static inline char *copy_of(const char *text)
{
    return text ? xstrdup(text) : NULL;
}
