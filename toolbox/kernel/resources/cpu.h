/* One cgroup's CPU files, in microseconds on both v1 and v2. What is missing is unknown. */
#pragma once

#include "kernel/resources/limit.h"

struct cpu_quota {
    struct figure quota_usec; /* may be unlimited */
    struct figure period_usec;
};

/* These count against the cgroup's own quota only, never an ancestor's. */
struct cpu_throttling {
    struct figure periods; /* those in which it had something to run */
    struct figure throttled_periods;
    struct figure throttled_usec; /* summed over CPUs, so it can exceed the time that passed */
    struct figure bursts;         /* Linux 5.16 */
    struct figure burst_usec;
};

struct cpu_quota cpu_max_parse(const char *text);
struct cpu_throttling cpu_throttling_parse(int version, const char *cpu_stat);

/* -EOPNOTSUPP, with an unlimited quota, if the controller is off for this cgroup. */
int cpu_quota_read(const struct cgroup *cgroup, struct cpu_quota *quota, struct error *err);
/* NAN if unknown, INFINITY if there is none. */
double cpu_quota_cores(struct cpu_quota quota);

/* On v2 the same file has the CPU time; on v1 `usage_usec` is left alone. */
int cpu_throttling_read(const struct cgroup *cgroup, struct cpu_throttling *throttling,
                        struct figure *usage_usec, struct error *err);
struct cpu_throttling cpu_throttling_delta(struct cpu_throttling before,
                                           struct cpu_throttling after);
/* The share of periods throttled, from 0 to 100. NAN if no period has passed. */
double cpu_throttled_pct(struct cpu_throttling throttling);

/* For a cgroup of CGROUP_CPUACCT, with its descendants. */
struct figure cpu_usage_usec(const struct cgroup *cgroup);
struct figure cpu_burst_limit_usec(const struct cgroup *cgroup);
/* cpu.weight (default 100) on v2 and cpu.shares (default 1024) on v1: they are not one scale. */
struct figure cpu_weight(const struct cgroup *cgroup);

struct cpuset {
    char *cpus; /* those in effect, as a list; the caller frees it */
    struct figure count;
    const char *set_by; /* borrowed from the chain; NULL if no level has another set */
};

/* For a chain of CGROUP_CPUSET. */
int cpuset_read(const struct cgroup_chain *chain, struct cpuset *cpuset, struct error *err);
