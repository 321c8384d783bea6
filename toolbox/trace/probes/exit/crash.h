/* The frames of a thread that has crashed. Its process has gone, so its files are found by path. */
#pragma once

#include "trace/probes/exit/exit.h"
#include "trace/probes/stacks/stack_event.h"

/* A zeroed one is closed. */
struct crash_stack {
    const struct stack *stack;
    char *problem; /* a sentence, or NULL */
    struct unwinder unwinder;
};

void crash_stack_read(const struct trace_scope *scope, const struct trace_event *death,
                      const struct stack_record *record, struct crash_stack *crash);
void crash_stack_close(struct crash_stack *crash);
