/* From the records of stacks.bpf.c to stacks of names, each with its total. */
#pragma once

#include "kernel/symbols/symbols.h"
#include "trace/probes/stacks/samples.h"
#include "unwind/notes.h"
#include "unwind/resting.h"

enum {
    /* Distinct stacks, and places. Beyond it, events are lost. */
    PROFILE_ENTRIES_MAX = 2000000
};

struct named_stack {
    const struct trace_owner *owner; /* NULL for the host */
    pid_t pid, host_pid;
    pid_t host_tid; /* 0 unless the profile keeps threads apart */
    char comm[TASK_COMM_SIZE + 1];
    uint64_t weight;     /* see enum stack_source */
    const char **kernel; /* the leaf first */
    size_t kernel_depth;
    const struct stack *user; /* NULL if it has no user side, or if that is left out */
};

/* A zeroed one is closed. */
struct stack_profile {
    /* These are set when the session stops. Stacks that differ only in their lines are apart. */
    VEC_OF(struct named_stack);
    struct error kernel_problem; /* its status is 0 unless kernel frames have no names */
    struct unwind_notes notes;
    uint64_t dropped; /* events that found the profile full */

    struct stack_settings settings;
    bool keeps_threads_apart;
    struct probe probe;
    struct probe_run run;

    struct unwinder unwinder;
    uint64_t sandbox_end_usec;
    struct resting_reader resting;
    struct symbol_table kernel_symbols;
    struct {
        VEC_OF(struct stack_record *);
    } waiting; /* to be unwound */
    size_t waiting_bytes;
    struct intern_pool kernel_stacks, total_keys, place_ids;
    struct {
        VEC_OF(uint64_t);
    } weights; /* by the number of the key */
    struct {
        VEC_OF(uint32_t);
    } last_keys; /* by the number of the place */
};

/* Returns the run to add to a session. */
struct probe_run *stack_profile_prepare(struct stack_profile *profile, const struct host *host);
/* After the session has been closed. */
void stack_profile_close(struct stack_profile *profile);
