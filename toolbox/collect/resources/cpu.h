/* A target's CPU use and throttling, at every level that can hold a quota. */
#pragma once

#include "container/target.h"
#include "kernel/resources/cpu.h"

/* Holds the cgroups open, so a cgroup made anew at the same path is never mistaken for them. */
struct cpu_probe {
    struct cgroup_chain levels;
    struct cgroup_chain accounts; /* v1 only: the same in cpuacct, if CPU time was asked for */
};

struct cpu_level {
    const char *path; /* borrowed from the probe */
    struct cpu_quota quota;
    struct cpu_throttling throttling; /* unknown for an ancestor without a quota */
    struct figure usage_usec;         /* likewise; with everything else in that cgroup */
};

/* The target's own level is first. A zeroed one is empty. */
struct cpu_sample {
    uint64_t usec; /* when it was taken, on the monotonic clock; in a delta, how long it covers */
    VEC_OF(struct cpu_level);
};

int cpu_probe_open(const struct target *target, bool with_usage, struct cpu_probe *probe,
                   struct error *err);
void cpu_probe_close(struct cpu_probe *probe);

/*
 * Replaces the sample. After a failure it still has every level, with what could be read.
 * -EOPNOTSUPP if the controller is off for the target and no ancestor has a quota either.
 */
int cpu_probe_sample(const struct cpu_probe *probe, struct cpu_sample *sample, struct error *err);
void cpu_sample_free(struct cpu_sample *sample);
/* Replaces `delta` with the movement between two samples of one probe, under the later quotas. */
void cpu_sample_delta(const struct cpu_sample *before, const struct cpu_sample *after,
                      struct cpu_sample *delta);

static inline bool cpu_level_has_quota(const struct cpu_level *level)
{
    return figure_is_known(level->quota.quota_usec);
}

/* The level with the smallest quota, or one whose quota is unknown; else the target's own. */
const struct cpu_level *cpu_tightest_level(const struct cpu_sample *sample);
/* The level whose quota throttled for longest; if none throttled, the tightest. */
const struct cpu_level *cpu_throttling_level(const struct cpu_sample *sample);
