/*
 * A target's processes as plain structs. Each is read through one descriptor, so its fields are
 * never a mix of two processes, and in a worker, so one that is stuck costs only its own cells.
 * Only a few descriptors are open at a time.
 */
#pragma once

#include "collect/accounts.h"
#include "container/target.h"
#include "kernel/process.h"

/* In order of host PID. Processes that exited during the scan are left out. */
struct process_list {
    VEC_OF(struct process);
    uint64_t listed_at_usec; /* on the monotonic clock */
    /* Processes that are missing because even stat failed, with the first one and the reason. */
    size_t unread_count;
    pid_t unread_host_pid;
    int unread_reason;
};

#define AUTO_PROCESSES AUTO(process_list_free)

/* Every member. `reads` is a mask of enum process_read. Replaces what the list held. */
int processes_collect(const struct target *target, unsigned reads, struct process_list *list,
                      struct error *err);

struct process_query {
    unsigned reads;
    const struct pid_list *host_pids; /* sorted, to read these instead of every member */
    /* A process that is in this recent list takes its blocking reads from there. */
    const struct process_list *recent;
    struct accounts *accounts; /* if set, loaded while the workers read */
};

int processes_query(const struct target *target, const struct process_query *query,
                    struct process_list *list, struct error *err);
void process_list_free(struct process_list *list);

/* NULL if it is not there. */
struct process *process_find(const struct process_list *list, pid_t host_pid);
/* The entry for the same process, and not just the same number. */
struct process *process_find_same(const struct process_list *list, const struct process *process);

/* Fills in after's cpu_pct and reaped_cpu_pct, for the time since `before` was collected. */
void processes_compare_cpu(const struct process_list *before, struct process_list *after);

/* Adds a sentence on the first read that failed, and returns its errno; 0 if none did. */
int processes_describe_problem(const struct process_list *list, struct buffer *out);
