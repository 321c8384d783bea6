/* The arithmetic from raw readings to counts and ratios. */
#pragma once

#include "base/figure.h"
#include "kernel/perf/events.h"

/* What read() gives for one event on one CPU. A cgroup's times pass only while it runs there. */
struct perf_reading {
    uint64_t value;
    uint64_t enabled_nsec;
    uint64_t running_nsec; /* less than enabled when events take turns on a hardware counter */
};

enum perf_count_state {
    PERF_NOT_COUNTED,
    PERF_NOT_SUPPORTED,
    PERF_COUNTED,
};

struct perf_count {
    enum perf_count_state state;
    struct figure value; /* scaled up for the time that it was not on a counter */
    uint64_t running_nsec;
    double running_pct;
};

/* Sums an event's readings over an interval, one for each CPU, scaling each by its own times. */
struct perf_count perf_count_of(const struct perf_event *event, const struct perf_reading *readings,
                                size_t count);

/* One count for each event of the plan, in its order. */
struct perf_sample {
    const struct perf_plan *plan;
    struct perf_count *counts;
    uint64_t elapsed_usec;
};

/* The figure beside a count, such as 0.5 "CPUs utilized"; the value is NAN if there is none. */
struct perf_metric {
    double value;
    const char *unit;
};

struct perf_metric perf_sample_metric(const struct perf_sample *sample, size_t event);
/* Over all kinds of core. Unknown if the plan lacks the event or any part was not counted. */
struct figure perf_sample_total(const struct perf_sample *sample, uint32_t type, uint64_t config);
double perf_sample_cpu_cores(const struct perf_sample *sample);
double perf_sample_ipc(const struct perf_sample *sample);
