/* What to count, by perf's names, and on which CPUs. */
#pragma once

#include "kernel/cpus.h"

enum {
    EVENT_NAME_SIZE = 64
};

struct perf_event {
    char name[EVENT_NAME_SIZE]; /* as typed; "cpu_atom/cycles/" once placed on a hybrid CPU */
    uint32_t type;              /* PERF_TYPE_* */
    uint64_t config;
    bool exclude_user;
    bool exclude_kernel;

    /* Set by perf_plan_place(). */
    uint32_t pmu_type; /* the kind of core on a hybrid CPU; else 0 */
    struct cpu_list cpus;
};

struct perf_plan {
    VEC_OF(struct perf_event);
};

/* Adds a comma-separated list of names, each with an optional :u or :k. Errors are STATUS_USAGE. */
int perf_plan_add(struct perf_plan *plan, const char *names, struct error *err);

/*
 * Gives each event the online CPUs. On a hybrid processor a hardware event counts on one kind of
 * core only, so there it becomes one event for each kind. /sys is read beneath root_fd.
 */
int perf_plan_place(struct perf_plan *plan, int root_fd, struct error *err);

/* The descriptors that counting one cgroup takes. */
size_t perf_plan_descriptors(const struct perf_plan *plan);
void perf_plan_free(struct perf_plan *plan);

bool perf_event_is(const struct perf_event *event, uint32_t type, uint64_t config);
/* task-clock and cpu-clock, which count nanoseconds. */
bool perf_event_is_clock(const struct perf_event *event);
