/* Each system call when it returns, or their counts. */
#pragma once

#include "base/figure.h"
#include "trace/probe.h"
#include "trace/probes/syscalls/record.h"
#include "trace/probes/syscalls/selection.h"

/* Start from syscall_settings_default(). PIDs are as the container sees them. */
struct syscall_settings {
    struct syscall_filter filter; /* first, since it alone goes to the kernel */
    struct syscall_selection calls;
};

struct syscall_event {
    struct trace_event base; /* its time is that of the entry, if that was seen */
    pid_t tid, host_tid;
    struct syscall_request request;
    enum syscall_progress progress;
    int64_t result;              /* for CALL_RETURNED, as the kernel gave it */
    int error;                   /* an errno or one of the kernel's restart codes, or 0 */
    bool is_from_seccomp;        /* the filter answered, and the call did not run */
    struct figure duration_usec; /* so far, if it has not returned */

    /* For arguments.h. */
    const char *pieces;
    size_t pieces_bytes;
    size_t string_bytes;
};

struct syscall_total {
    const struct trace_owner *owner;
    int number;
    enum syscall_abi abi;
    struct syscall_count count;
};

struct syscall_totals {
    VEC_OF(struct syscall_total);
};

extern const struct probe syscall_probe;

/* Every call of every process but this one, with 32 bytes of each string. */
struct syscall_settings syscall_settings_default(void);

/* With only_counts: by container, and then the longest total time first. */
int syscall_totals_read(const struct probe_run *run, struct syscall_totals *totals,
                        struct error *err);
void syscall_totals_free(struct syscall_totals *totals);

/* How many 32-bit and x32 calls were left out, since a selection by name cannot match them. */
uint64_t syscall_foreign_calls_skipped(const struct probe_run *run);
