/*
 * The registers of threads that are not on a CPU, without ptrace. A BPF iterator gives them all,
 * also in a paused container. Without BPF, /proc/PID/task/TID/syscall gives only the PC and the SP,
 * so that a stack ends at the first function that needs its frame pointer.
 */
#pragma once

#include "base/vec.h"
#include "kernel/host.h"
#include "unwind/thread_state.h"

struct resting_thread {
    pid_t host_pid;
    struct resting_state state; /* the caller sets its host_tid */
    bool is_read;               /* false if it has exited, or if the read blocked or was refused */
};

/* Start from {.host}. */
struct resting_reader {
    const struct host *host;
    struct resting_bpf *iterator; /* NULL if it could not be loaded */
    bool has_tried_bpf;
};

/* The threads must be in order of host TID. A later call takes some of the same ones. */
void resting_read(struct resting_reader *reader, struct resting_thread *threads, size_t count);
void resting_reader_close(struct resting_reader *reader);

/* Whether it was off the CPU from one reading to the other, so that its stack did not change. */
bool resting_is_unmoved(const struct resting_thread *before, const struct resting_thread *after);

/* The SP and the PC that end the text of /proc/PID/task/TID/syscall. None if it is running. */
struct registers registers_of_syscall_file(const char *text);
