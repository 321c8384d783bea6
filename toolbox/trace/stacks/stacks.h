/* From the events and maps of stacks.bpf.c to stacks of names, each with its total. */
#pragma once

#include "trace/stacks/symbolizer.h"
#include "trace/trace.h"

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
    VEC_OF(struct named_stack);  /* set by stack_profile_finish(); the heaviest first */
    struct error kernel_problem; /* its status is 0 unless kernel frames have no names */

    struct trace *trace;
    struct stack_settings settings;
    bool is_sampled;
    struct symbolizer symbolizer;
    struct {
        VEC_OF(struct stack_event *);
    } seen;
    size_t prepared;
};

/* The program to open the trace with. It samples so often a second; or for 0, it times sleeps. */
struct trace_program stack_profile_program(struct stack_profile *profile, unsigned hertz);
/* For a trace that is open. */
void stack_profile_begin(struct stack_profile *profile, struct trace *trace);
/* Stops the trace. */
int stack_profile_finish(struct stack_profile *profile, struct error *err);
void stack_profile_close(struct stack_profile *profile);
