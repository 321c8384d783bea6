/* Latency histograms, which only grow: user space subtracts what it saw last time. */
#pragma once

#include "bpf/scope.h"

DEFINE_MAP(histograms, BPF_MAP_TYPE_HASH, struct histogram_key, struct histogram, HISTOGRAMS_MAX);

static const struct histogram empty_histogram;

/* Without branches, each of which would double the verifier's paths. */
static __always_inline __u64 floor_log2(__u64 value)
{
    __u64 log = 0;
#pragma unroll
    for (int bits = 32; bits > 0; bits /= 2) {
        __u64 negated = -(value >> bits);
        barrier_var(negated);
        __u64 shift = (negated >> 63) * bits;
        value >>= shift;
        log += shift;
    }
    return log;
}

static __always_inline void histogram_add(const struct histogram_key *key, __u64 nsec,
                                          __u64 unit_nsec)
{
    struct histogram *histogram = find_or_add(&histograms, key, &empty_histogram);
    if (!histogram)
        return;
    __u64 bucket = floor_log2(nsec / unit_nsec);
    if (bucket >= HISTOGRAM_BUCKETS)
        bucket = HISTOGRAM_BUCKETS - 1;
    __sync_fetch_and_add(&histogram->buckets[bucket], 1);
    __sync_fetch_and_add(&histogram->total_nsec, nsec);
}
