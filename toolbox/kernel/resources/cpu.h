/* A cgroup's CPU quota and cpuset, on both v1 and v2. What is missing is unknown. */
#pragma once

#include "kernel/resources/limit.h"

struct cpu_quota {
    struct figure quota_usec; /* may be unlimited */
    struct figure period_usec;
};

struct cpu_quota cpu_max_parse(const char *text);

/* -EOPNOTSUPP, with an unlimited quota, if the controller is off for this cgroup. */
int cpu_quota_read(const struct cgroup *cgroup, struct cpu_quota *quota, struct error *err);
/* NAN if unknown, INFINITY if there is none. */
double cpu_quota_cores(struct cpu_quota quota);

struct cpuset {
    char *cpus; /* those in effect, as a list; the caller frees it */
    struct figure count;
    const char *set_by; /* borrowed from the chain; NULL if no level has another set */
};

/* For a chain of CGROUP_CPUSET. */
int cpuset_read(const struct cgroup_chain *chain, struct cpuset *cpuset, struct error *err);
