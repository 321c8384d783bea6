/* From the events and maps of stacks.bpf.c to stacks of names, each with its total. */
#pragma once

#include "trace/probe.h"
#include "trace/probes/stacks/symbolizer.h"

struct named_stack {
    const struct trace_owner *owner; /* NULL for the host */
    pid_t pid, host_pid;
    char comm[TASK_COMM_SIZE + 1];
    uint64_t weight; /* samples, or nanoseconds */
    /* The leaf first: the kernel's, then the user's. */
    const char **frames;
    size_t kernel_depth, depth;
};

/* A zeroed one is closed. */
struct stack_profile {
    VEC_OF(struct named_stack);  /* set when the session stops; the heaviest first */
    struct error kernel_problem; /* its status is 0 unless kernel frames have no names */

    struct stack_settings settings;
    struct probe_run run;

    struct symbolizer symbolizer;
    struct {
        VEC_OF(struct stack_event *);
    } seen;
    size_t prepared;
};

/* Returns the run to add to a session. */
struct probe_run *stack_profile_prepare(struct stack_profile *profile, const struct host *host);
/* After the session has been closed. */
void stack_profile_close(struct stack_profile *profile);
