/* What follows from a sample, or from what moved in a window. docs/limits.md has the formulas. */
#pragma once

#include "kernel/resources/io.h"
#include "sample/sample.h"

/* NAN if unknown, INFINITY if it has no quota. */
double cpu_level_cores(const struct cpu_level *level);
/* The share of periods throttled, from 0 to 100. NAN if no period has passed. */
double cpu_throttled_pct(const struct cpu_level *level);

/* NULL if the sample has no such level. */
const struct cpu_level *cpu_level_of(const struct cpu_sample *cpu, const char *cgroup);
/* These give a level in which all is unknown if the sample has none. */
/* The level with the smallest quota, or one whose quota is unknown; else the target's own. */
const struct cpu_level *cpu_tightest_level(const struct cpu_sample *cpu);
/* The level whose quota throttled for longest; if none throttled, the tightest. */
const struct cpu_level *cpu_throttling_level(const struct cpu_sample *cpu);

/*
 * The CPUs that it can use: the lesser of its quota and its cpuset. NAN if unknown, INFINITY if
 * neither is set. `limited_by` is the cgroup that sets it, or NULL.
 */
double cpu_capacity(const struct cpu_sample *cpu, const char **limited_by);

/* Negative when the parts, which the kernel updates in batches, are ahead. False if unknown. */
bool memory_remainder(const struct memory_sample *memory, int64_t *bytes);

/* The members of a device that belong to one of its counters. */
struct device_column {
    struct figure *count, *limit, *shared_count;
    char **set_by;
};

struct device_column device_column(const struct device_sample *device, enum io_counter counter);
/* "rbps", "wbps", "riops" or "wiops" */
const char *io_limit_name(enum io_counter counter);
/* The sum over the top layer of devices. */
struct figure io_total(const struct io_sample *io, enum io_counter counter);
