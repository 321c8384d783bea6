/* The kinds of argument: what BPF copies for each, and how it is written. */
#pragma once

#include "trace/probes/syscalls/constants.h"
#include "trace/probes/syscalls/syscalls.h"

struct argument {
    const struct syscall_event *event;
    const struct argument_type *type;
    size_t slot;
    uint64_t value;
};

struct argument_type {
    const char *name;
    /* It adds nothing for an argument that the call ignores. */
    void (*write)(struct buffer *text, const struct argument *argument);
    const struct constants *constants;
    struct argument_plan plan;
};

/* The name must be in the table. */
const struct argument_type *argument_type_named(const char *name);

/* The value of the argument that many places further on. */
static inline uint64_t argument_beside(const struct argument *argument, int distance)
{
    return argument->event->request.arguments[argument->slot + distance];
}
