/* Waits for a CPU, which trace/histograms.h reads. */
#pragma once

#include "bpf/records.h"

struct runqueue_settings {
    __u64 unit_nsec;
};

#ifndef __bpf__
#include "trace/probe.h"

extern const struct probe runqueue_probe;
#endif
