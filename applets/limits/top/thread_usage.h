/* How much each thread ran, and waited for a CPU, between two readings. */
#pragma once

#include "collect/proc/threads.h"
#include "output/output.h"

struct thread_usage {
    struct thread thread;
    pid_t pid;
    uint64_t read_usec;
    double cpu_pct, wait_pct; /* NAN for a thread that the reading before did not have */
};

/* In order of host TID. */
struct thread_usages {
    VEC_OF(struct thread_usage);
    uint64_t read_usec;
};

/* Reads the threads of `only`, or with NULL those of all the processes, and replaces the list. */
void thread_usages_advance(struct thread_usages *usages, const struct target *target,
                           const struct process_list *processes, const struct process *only,
                           struct output *out);
