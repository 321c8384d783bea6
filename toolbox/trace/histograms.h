/* The histograms of bpf/histogram.h, added up by container and cut into intervals. */
#pragma once

#include "trace/probe.h"

struct owned_histogram {
    const struct trace_owner *owner; /* NULL for the host */
    dev_t disk;
    struct histogram latency;
    struct histogram held;
};

struct counted_histogram {
    struct histogram_key key;
    struct histogram value;
};

/* A zeroed one is empty. */
struct histogram_set {
    VEC_OF(struct owned_histogram); /* of the last interval, by name and disk */
    struct {
        VEC_OF(struct counted_histogram);
    } counted; /* by key */
};

/* Replaces the set with what was added since the last call. A target is always in it. */
int histograms_read(const struct probe_run *run, struct histogram_set *set, struct error *err);
void histograms_free(struct histogram_set *set);

uint64_t histogram_count(const struct histogram *histogram);
