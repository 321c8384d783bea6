/* The latency of block requests, which trace/histograms.h reads. */
#pragma once

#include "bpf/records.h"

struct disk_settings {
    __u64 unit_nsec;
    __u32 by_disk;
    __u32 with_queue;
};

#ifndef __bpf__
#include "trace/probe.h"

extern const struct probe disk_probe;
#endif
