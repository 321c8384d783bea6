/* Sums the kernel's counts into one event for each network, cause and flow. */
#pragma once

#include "trace/probes/drops/causes.h"
#include "trace/probes/drops/drops.h"

/* A zeroed one is empty. */
struct drop_rows {
    VEC_OF(struct drop_event);
    struct intern_pool keys; /* one for each event */
    struct intern_pool protocols;
};

/* `where` has the container, whose name must last until the report. */
void drop_rows_add(struct drop_rows *rows, const struct trace_event *where,
                   const struct drop_cause *cause, const struct drop_key *key,
                   const struct drop_count *count);
/* Reports them, oldest first, and empties the list. */
void drop_rows_report(struct drop_rows *rows, const struct probe_run *run);
