/* The memory limits along a chain of cgroups, in bytes, and the oddities of the event counters. */
#pragma once

#include "kernel/resources/limit.h"

/* The hard limit of one level; unlimited where it does not bind the chain's first cgroup. */
struct figure memory_level_limit(const struct cgroup_chain *chain, const struct cgroup *level);
/* On v1, `set_by` can be NULL for a known limit: that of an ancestor above the mount point. */
struct tightest_limit memory_max_read(const struct cgroup_chain *chain);
/* v1 has none, so there it is unlimited. */
struct tightest_limit memory_high_read(const struct cgroup_chain *chain);
/* For swap alone, also on v1. */
struct tightest_limit memory_swap_max_read(const struct cgroup_chain *chain);

/* Whether a cgroup's events include those of its descendants. */
bool memory_events_pass_upward(const struct cgroup *cgroup);
/* The times that usage met the limit, which v2 calls `max`. */
struct figure memory_v1_limit_hits(const struct cgroup *cgroup);
/* Kills in descendants that have been removed since. Unknown on v1, where those counts are lost. */
struct figure memory_kills_in_removed_children(const struct cgroup *cgroup);
