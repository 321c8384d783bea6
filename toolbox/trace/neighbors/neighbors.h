/*
 * Who delays a container: its run-queue wait split by cause, and who else uses its disks.
 *
 *     AUTO(neighbors_close) struct neighbors measured = {0};
 *     neighbors_start(&measured, host, target, err) ?: neighbors_wait(&measured, deadline, err)
 *         ?: neighbors_stop(&measured, err);
 *     const struct neighborhood *around = neighbors_of(&measured, target);
 *
 * It needs TRACE_CAPABILITIES, and prints nothing.
 */
#pragma once

#include "kernel/block_device.h"
#include "trace/trace.h"

enum cause_kind {
    CAUSE_OWN_QUOTA, /* its own or an ancestor's; the name is that cgroup's path */
    CAUSE_OWN_TASKS,
    CAUSE_CONTAINER,
    CAUSE_HOST,    /* the name is the path of the cgroup that had the largest part, or NULL */
    CAUSE_UNKNOWN, /* no task held the CPU: it was waking from idle, or was not seen */
};

/* As in JSON: "own_quota" and so on. */
const char *cause_kind_name(enum cause_kind kind);

/* Strings last until neighbors_close(). */
struct cpu_cause {
    enum cause_kind kind;
    const char *name;
    uint64_t usec;
};

/* One user of one disk. The kind is CAUSE_OWN_TASKS, CAUSE_CONTAINER or CAUSE_HOST. */
struct io_cause {
    enum cause_kind kind;
    const char *name;
    dev_t disk;
    const char *disk_name;
    uint64_t requests, bytes;
    uint64_t usec; /* from issue to completion, summed over requests */
};

struct neighborhood {
    const char *name;
    const char *runtime;
    bool knows_io;        /* false if its I/O is charged to another cgroup; `io` is then empty */
    uint64_t waited_usec; /* summed over threads; the causes add up to it */
    struct {
        VEC_OF(struct cpu_cause); /* largest first */
    } cpu;
    /* Every user of the disks that it used in the window, itself too; the most time first. */
    struct {
        VEC_OF(struct io_cause);
    } io;
};

/* A zeroed one is closed. A started one must not be moved. */
struct neighbors {
    /* Set by neighbors_stop(). */
    VEC_OF(struct neighborhood); /* the target; or every container, the longest wait first */
    uint64_t window_usec;
    uint64_t lost; /* events; if not 0, the figures are too low */

    struct trace trace;
    struct block_devices disks;
};

/* The target is NULL for every container. */
int neighbors_start(struct neighbors *neighbors, const struct host *host,
                    const struct target *target, struct error *err);
/*
 * Waits until a moment on the monotonic clock, or until interrupted(). Sleeping by other means
 * works too, but then a container that comes and goes meanwhile counts as the host.
 */
int neighbors_wait(struct neighbors *neighbors, uint64_t deadline_usec, struct error *err);
int neighbors_stop(struct neighbors *neighbors, struct error *err);
void neighbors_close(struct neighbors *neighbors);

/* NULL if it was not measured. */
const struct neighborhood *neighbors_of(const struct neighbors *neighbors,
                                        const struct target *target);

/* The other container, or the host, that delays it enough to matter; NULL if there is none. */
const struct cpu_cause *neighborhood_cpu_culprit(const struct neighborhood *around,
                                                 uint64_t window_usec);
const struct io_cause *neighborhood_io_culprit(const struct neighborhood *around,
                                               uint64_t window_usec);
/* Its own use of that disk. */
const struct io_cause *neighborhood_own_io(const struct neighborhood *around, dev_t disk);
