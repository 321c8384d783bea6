/* One run of a container, as the recorder follows it. */
#pragma once

#include "container/roster.h"
#include "kernel/cgroup_pool.h"
#include "sample/sampler.h"
#include "store/frame_writer.h"
#include "trace/probes/exit/exit.h"

enum stage {
    STAGE_SETTLING, /* its engine may still have to record its name */
    STAGE_RECORDING,
    STAGE_ENDING, /* it has exited, and its runtime's record is awaited for the status */
    STAGE_OVER,
};

struct cpu_mark {
    pid_t host_pid;
    uint64_t start_ticks, cpu_usec;
};

struct cpu_marks {
    VEC_OF(struct cpu_mark);
};

struct watched {
    const struct roster_entry *entry; /* NULL once the roster has let go of it */
    enum stage stage;
    uint64_t due_usec; /* the end of settling or ending, on the monotonic clock */
    bool is_live;      /* or else it is the record of a container that is failing */

    struct recorded_name name;
    struct recorded now;
    struct sample last_live; /* once it has exited */
    struct written_run written;

    struct sampler sampler;
    struct cgroup freezer;
    uint64_t tasks_cgroup_id; /* as BPF reports it */
    struct figure oom_kills_reported;
    bool has_exit;
    struct exit_record exit;
    struct cpu_marks marks; /* of its processes when they were last read, by host PID */
};

struct watched_list {
    VEC_OF(struct watched *);
};

struct watched *watched_open(const struct roster_entry *entry, struct cgroup_pool *pool,
                             enum cgroup_controller tasks_controller, size_t containers);
/* Lets go of its cgroups and its entry, and keeps what was read. */
void watched_release(struct watched *watched);
void watched_free(struct watched *watched);

/* Takes what its runtime has on record. */
void watched_describe(struct watched *watched, const struct container *container);
/* Returns false, and keeps the earlier sample, if it has exited. */
bool watched_sample(struct watched *watched);
/* Its cgroup outlasts it by some milliseconds, which are enough for the last figures. */
void watched_sample_last(struct watched *watched);
void watched_read_health(struct watched *watched, bool *daemon_hangs);

/* The busiest and the largest processes of each, in one worker. */
void watched_read_processes(const struct host *host, const struct watched_list *list);
