/* strace's two layouts: a line for each call, and the table of -c. */
#pragma once

#include "applets/trace/common/tracer.h"

struct call_layout {
    unsigned time_detail; /* how many times -t was given */
    bool shows_duration;
    struct buffer line;
};

/* For the JSON. The text has no columns. */
extern const struct column call_columns[];

/* The tracer's context is a struct call_layout. */
void print_call(struct tracer *tracer, const struct trace_event *base);
int print_call_counts(struct tracer *tracer);
