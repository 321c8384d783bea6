/*
 * Who delays a container: its run-queue wait split by cause, and who else uses its disks.
 * Add neighbors_prepare() to a session; the results are there once that has stopped.
 */
#pragma once

#include "kernel/block_device.h"
#include "trace/probe.h"
#include "trace/probes/neighbors/neighbors_maps.h"

enum cause_kind {
    CAUSE_OWN_QUOTA, /* its own or an ancestor's; the name is that cgroup's path */
    CAUSE_OWN_TASKS,
    CAUSE_CONTAINER,
    CAUSE_HOST,    /* the name is the path of the cgroup that had the largest part, or NULL */
    CAUSE_UNKNOWN, /* the CPU was waking from idle, ran cgdbg, or was not seen */
};

/* As in JSON: "own_quota" and so on. */
const char *cause_kind_name(enum cause_kind kind);

/* Who the host was, for CAUSE_HOST. Its strings are NULL for other kinds, and where unknown. */
struct host_user {
    const char *label; /* for people: "gzip[812] in /system.slice/cron.service", or either part */
    const char *comm;  /* the program that had the largest part within that cgroup */
    pid_t host_pid;
};

/* Strings last until the session or the result is closed. */
struct cpu_cause {
    enum cause_kind kind;
    const char *name;
    uint64_t usec;
    struct host_user host;
    uint64_t bound_usec; /* for CAUSE_OWN_QUOTA: the length of the periods in which it ran out */
};

/* One user of one disk. The kind is CAUSE_OWN_TASKS, CAUSE_CONTAINER or CAUSE_HOST. */
struct io_cause {
    enum cause_kind kind;
    const char *name;
    dev_t disk;
    const char *disk_name;
    uint64_t requests, bytes;
    uint64_t usec; /* from issue to completion, summed over requests */
    struct host_user host;
};

struct neighborhood {
    const char *name;
    const struct trace_owner *owner;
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
    /* Set when the session stops, unless run.problem is. */
    VEC_OF(struct neighborhood); /* the target; or every container, the longest wait first */
    uint64_t window_usec;

    struct neighbor_settings settings;
    struct probe_run run;
    struct block_devices disks;
    struct string_list texts;
};

/* Returns the run to add to a session. */
struct probe_run *neighbors_prepare(struct neighbors *neighbors);
/* After the session has been closed. */
void neighbors_close(struct neighbors *neighbors);

/* NULL if it was not measured. */
const struct neighborhood *neighbors_of(const struct neighbors *neighbors,
                                        const struct target *target);

/* The quota that ran out in nearly every period, or NULL. No neighbour is to blame then. */
const struct cpu_cause *neighborhood_binding_quota(const struct neighborhood *around,
                                                   uint64_t window_usec);
/* The other container, or the host, that delays it enough to matter; NULL if there is none. */
const struct cpu_cause *neighborhood_cpu_culprit(const struct neighborhood *around,
                                                 uint64_t window_usec);
const struct io_cause *neighborhood_io_culprit(const struct neighborhood *around,
                                               uint64_t window_usec);
/* Its own use of that disk. */
const struct io_cause *neighborhood_own_io(const struct neighborhood *around, dev_t disk);
