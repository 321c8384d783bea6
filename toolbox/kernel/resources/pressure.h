/* Pressure stall information, which only the v2 hierarchy has: use a cgroup of CGROUP_UNIFIED. */
#pragma once

#include "kernel/resources/limit.h"

enum pressure_resource {
    PRESSURE_CPU,
    PRESSURE_MEMORY,
    PRESSURE_IO,
    PRESSURE_RESOURCE_COUNT,
};

struct stall {
    /* Percentages, or NAN. They lag: for a window, use stall_pct(). */
    double avg10, avg60, avg300;
    struct figure total_usec;
};

struct pressure {
    struct stall some; /* at least one task waited */
    struct stall full; /* every task that had work waited; for CPU, from Linux 5.13 */
};

/* "cpu", "memory" or "io" */
const char *pressure_resource_name(enum pressure_resource resource);
struct pressure pressure_parse(const char *text);
/* -EOPNOTSUPP if the kernel keeps none. After a failure, every figure is unknown. */
int pressure_read(const struct cgroup *cgroup, enum pressure_resource resource,
                  struct pressure *pressure, struct error *err);
/* The share of a window spent stalled, from 0 to 100, or NAN. */
double stall_pct(struct stall before, struct stall after, uint64_t elapsed_usec);
