/*
 * Reads that can block for good: a process's cmdline, environ or smaps (its memory map may be
 * locked) and a container's files (a FUSE server or NFS may be gone). O_NONBLOCK does not help
 * with those, and a thread stuck in one would keep the process from exiting. So they run in child
 * processes that can be left behind. A batch costs one fork, and one more for each job that stalls.
 */
#pragma once

#include "base/reply.h"

/* How many workers may be alive at once. Those that were left behind count until they end. */
enum {
    WORKERS_MAX = 256,
    WORKERS_PER_SUBJECT_MAX = 64, /* and for a batch that has no subject */
};

/* The subject for the host's own processes. */
#define WORKER_SUBJECT_HOST UINT64_MAX

struct worker_batch {
    size_t job_count;
    /* Children to start with; 0 means 1. More only pays for jobs that are costly in the kernel. */
    unsigned parallelism;
    /* The batch is given up when no job has finished for this long. */
    uint64_t timeout_usec;
    void *context;
    /*
     * For reads that are repeated: a number for the container or user that could block them, or 0.
     * A job that blocked then gets -ETIME at once, until its pause (base/backoff.h) is over and its
     * worker has ended. So do all jobs of a subject whose share of the workers is stuck.
     */
    uint64_t subject;
    /* What tells a job from the subject's others in later batches. The default is its index. */
    uint64_t (*identify)(void *context, size_t job);

    /* Runs in a child, so only `reply` (empty at first) and the result come back. */
    int (*run)(void *context, size_t job, struct buffer *reply);
    /*
     * Runs in the caller, once for every job and in order, after the batch has ended. `result` is
     * what run() returned, or -ETIME. The reply is NUL-terminated, and valid during the call only.
     */
    void (*collect)(void *context, size_t job, int result, const struct buffer *reply);
    /* If set, runs in the caller while the children work. */
    void (*meanwhile)(void *context);
};

/* For `parallelism`: a worker for each share of the jobs, as far as there are CPUs to run them. */
unsigned worker_parallelism(size_t job_count, size_t jobs_per_worker);

/* Fails, without calling collect(), only if no child could be started: -EUSERS at the cap. */
int worker_run_batch(const struct worker_batch *batch);

/*
 * For run(), before a step that may block: if the job never ends, this reply comes with -ETIME.
 * During a pause, a job runs as far as the step that blocked. This returns -ETIME there, and the
 * job must then end.
 */
int worker_publish(const struct buffer *reply);

/* For a long run() that is getting on, so that it does not pass for a stuck one. */
void worker_heartbeat(void);

/* A batch of one job. Returns that job's result, or -ETIME. */
int worker_run_one(int (*run)(void *context, struct buffer *reply), void *context,
                   uint64_t timeout_usec, struct buffer *reply);
/* The same, for a read that is repeated. The subject stands for the one thing that is read. */
int worker_run_one_for(uint64_t subject, int (*run)(void *context, struct buffer *reply),
                       void *context, uint64_t timeout_usec, struct buffer *reply);

/*
 * A worker that serves its caller until it is stopped, and whose deadlines the caller keeps. It has
 * only the descriptors in the list, which ends with -1, or with NULL all. Returns its PID or a
 * negative errno.
 */
pid_t worker_start_lasting(void (*run)(void *context), void *context, const int *kept_fds);
void worker_stop_lasting(pid_t worker);

/* Reaps those that were left behind and have ended. Each batch and each poll_until() calls it. */
void worker_reap(void);
