/* Which containers use the network and miss the cache most. No delay is measured for either. */
#pragma once

#include "container/roster.h"
#include "kernel/perf/counters.h"
#include "sample/sampler.h"
#include "sample/window.h"

struct consumer {
    const struct target *target;
    /* Unknown unless it is the first container in a network namespace other than the host's. */
    struct figure received_bytes, sent_bytes;
    struct figure cache_misses; /* unknown without hardware counters */

    struct sampler sampler;
    struct window window;
    struct perf_counters counters;
};

/* A zeroed one is closed. */
struct consumers {
    VEC_OF(struct consumer);
    struct roster roster;
    struct perf_plan plan;
};

/* What cannot be read stays unknown. */
void consumers_start(struct consumers *consumers, const struct host *host);
void consumers_stop(struct consumers *consumers);
void consumers_close(struct consumers *consumers);
