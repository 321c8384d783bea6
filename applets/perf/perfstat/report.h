/* Counter samples in the layouts of `perf stat`, side by side, and as JSON. */
#pragma once

#include "kernel/perf/counts.h"
#include "output/output.h"

struct perf_row {
    const char *name;
    const struct perf_sample *sample; /* NULL if its counters could not be opened */
    bool exited;
};

struct perf_report {
    const struct perf_plan *plan;
    bool is_all;           /* no target was named */
    const char *separator; /* -x */
    bool is_repeated;      /* -I */
    uint64_t time_usec;    /* since counting began */
    bool has_header;       /* kept by perf_report_write() */
};

void perf_report_write(struct output *out, struct perf_report *report, const struct perf_row *rows,
                       size_t count);
