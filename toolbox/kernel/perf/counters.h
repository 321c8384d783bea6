/*
 * A plan's events, open on a cgroup. The kernel counts on each CPU while a task of the cgroup or
 * of a descendant runs there, so processes that start later are included.
 */
#pragma once

#include "kernel/cgroup.h"
#include "kernel/perf/counts.h"

struct perf_counter {
    size_t event; /* its place in the plan */
    int fd;
    struct perf_reading last;
};

/* A zeroed one is closed. */
struct perf_counters {
    VEC_OF(struct perf_counter);
    struct perf_sample sample; /* the latest interval */
    uint64_t sampled_usec;
};

/* The cgroup is one of CGROUP_PERF_EVENT. Needs CAP_PERFMON, or CAP_SYS_ADMIN on some kernels. */
int perf_counters_open(const struct perf_plan *plan, const struct cgroup *cgroup,
                       struct perf_counters *counters, struct error *err);

/* Ends an interval and begins the next. Call it once to mark the start. */
void perf_counters_sample(struct perf_counters *counters);

void perf_counters_close(struct perf_counters *counters);
