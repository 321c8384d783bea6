/*
 * Reads that can block for good: a process's cmdline, environ or smaps (its memory map may be
 * locked) and a container's files (a FUSE server or NFS may be gone). O_NONBLOCK does not help
 * with those, and a thread stuck in one would keep the process from exiting. So they run in child
 * processes that can be left behind. A batch costs one fork, and one more for each job that stalls.
 */
#pragma once

#include "base/buffer.h"

struct worker_batch {
    size_t job_count;
    /* Children to start with; 0 means 1. More only pays for jobs that are costly in the kernel. */
    unsigned parallelism;
    /* The batch is given up when no job has finished for this long. */
    uint64_t timeout_usec;
    void *context;

    /* Runs in a child, so only `reply` (empty at first) and the result come back. */
    int (*run)(void *context, size_t job, struct buffer *reply);
    /*
     * Runs in the caller, once for every job and in order, after the batch has ended. `result` is
     * what run() returned, or -ETIME. The reply is NUL-terminated, suitably aligned for a struct,
     * and valid during the call only.
     */
    void (*collect)(void *context, size_t job, int result, const struct buffer *reply);
    /* If set, runs in the caller while the children work. */
    void (*meanwhile)(void *context);
};

/* Fails, without calling collect(), only if no child could be started. */
int worker_run_batch(const struct worker_batch *batch);

/* For run(), before a step that may block: if the job never ends, this reply comes with -ETIME. */
int worker_publish(const struct buffer *reply);

/* For a long run() that is getting on, so that it does not pass for a stuck one. */
void worker_heartbeat(void);

/* A batch of one job. Returns that job's result, or -ETIME. */
int worker_run_one(int (*run)(void *context, struct buffer *reply), void *context,
                   uint64_t timeout_usec, struct buffer *reply);
