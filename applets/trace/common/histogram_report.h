/* The loop and the layout of runqlat and biolatency. They take -m, -T and [INTERVAL [COUNT]]. */
#pragma once

#include "applets/trace/common/tracer.h"

struct histogram_report {
    bool is_for_disks;
    uint64_t interval_usec; /* 0 for one report at the end */
    uint64_t count;
    uint64_t unit_usec;
};

int histogram_report_read_arguments(struct invocation *call, struct histogram_report *report);
/* For a tracer that is open. */
int histogram_report_run(struct tracer *tracer, const struct histogram_report *report);
