/* The CPUs that a target can use, by its quota and by where it may run. */
#pragma once

#include "collect/resources/usage.h"

struct cpu_capacity {
    double cores;     /* the lesser of the two; NAN if unknown, INFINITY if neither is set */
    char *limited_by; /* the cgroup that sets it, or NULL */
    char *cpus;       /* its cpuset as a list, or NULL */
    struct figure cpu_count;
    char *cpuset_by; /* NULL if the cpuset has every CPU */
};

/* The reading must have USAGE_THROTTLING. */
void cpu_capacity_read(const struct target *target, const struct usage *usage,
                       struct cpu_capacity *capacity);
void cpu_capacity_free(struct cpu_capacity *capacity);

/* The CPUs that the scheduler lets its first process run on. */
struct figure target_affinity_count(const struct target *target);
