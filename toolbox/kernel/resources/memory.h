/* A cgroup's memory, in bytes and with its descendants, on both v1 and v2. */
#pragma once

#include "kernel/resources/limit.h"

/* anon + file + kernel + sock is nearly current; memory_remainder() is the difference. */
struct memory_usage {
    struct figure current;
    struct figure working_set; /* current - inactive_file */
    struct figure anon;
    struct figure file; /* includes shmem, which no reclaim can drop */
    struct figure active_file;
    struct figure inactive_file;
    struct figure dirty;
    struct figure writeback;
    struct figure shmem;
    struct figure kernel; /* includes slab */
    struct figure slab;   /* v2 only */
    struct figure reclaimable_slab;
    struct figure sock; /* v2 only */
    struct figure swap; /* not part of current */
    struct figure peak; /* on v2, from Linux 5.19 */
    struct figure major_faults;
    struct figure refaults; /* file pages read again soon after they were evicted */
};

struct memory_events {
    struct figure high;           /* v2 only */
    struct figure max;            /* times that usage met the limit and forced reclaim */
    struct figure oom;            /* v2 only; counted where the limit is */
    struct figure oom_kill;       /* processes; counted where the victim was */
    struct figure oom_group_kill; /* incidents; v2, from Linux 5.17 */
};

struct memory_limits {
    struct tightest_limit max;
    struct tightest_limit high; /* v1 has none, so there it is unlimited */
    struct tightest_limit swap; /* swap alone, also on v1 */
    struct figure low;          /* its own protection; on v1 the soft limit, or 0 without one */
    struct figure min;          /* v2 only */
    struct figure oom_group;    /* v2 only: 1 if one kill takes every process */
};

/* Fills in what memory.stat has, and the working set from the usage->current that is there. */
void memory_stat_parse(int version, const char *text, struct memory_usage *usage);
struct memory_events memory_events_parse(const char *text);

/*
 * The first reads two files, and leaves peak, and kernel on v1 and swap on v2, unknown. They fail
 * with -EOPNOTSUPP if the controller is off. After any failure `usage` holds what could be read.
 */
int memory_usage_read_quick(const struct cgroup *cgroup, struct memory_usage *usage,
                            struct error *err);
int memory_usage_read(const struct cgroup *cgroup, struct memory_usage *usage, struct error *err);
/* Negative when the parts, which the kernel updates in batches, are ahead. False if unknown. */
bool memory_remainder(const struct memory_usage *usage, int64_t *bytes);

/*
 * Events in the cgroup and its descendants, also where the kernel does not pass them upward. With
 * `kills_only`, those that take other files stay unknown.
 */
int memory_events_read(const struct cgroup *cgroup, bool kills_only, struct memory_events *events,
                       struct error *err);
/* Events of this level alone, which tell whose limit was met. */
struct memory_events memory_local_events(const struct cgroup *cgroup);
/* Kills in descendants that have been removed since. Unknown on v1, where those counts are lost. */
struct figure memory_kills_in_removed_children(const struct cgroup *cgroup);
struct memory_events memory_events_delta(struct memory_events before, struct memory_events after);

/* The hard limit of one level; unlimited where it does not bind the chain's first cgroup. */
struct figure memory_level_limit(const struct cgroup_chain *chain, const struct cgroup *level);
struct figure memory_current(const struct cgroup *cgroup);
/* On v1, `set_by` can be NULL for a known limit: that of an ancestor above the mount point. */
struct tightest_limit memory_max_read(const struct cgroup_chain *chain);
struct memory_limits memory_limits_read(const struct cgroup_chain *chain);
