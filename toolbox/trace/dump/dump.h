/*
 * A thread dump of processes that go on running. A thread that rests is read where it is, and read
 * again if it ran meanwhile. One that keeps running is sampled. So the frames of one thread belong
 * to one moment, and different threads' to different moments.
 */
#pragma once

#include "collect/proc/thread_waits.h"
#include "trace/probes/stacks/stack_event.h"
#include "unwind/notes.h"
#include "unwind/resting.h"

struct dumped_thread {
    struct thread_wait wait;
    const struct stack *stack; /* NULL if it has no user side, or if that was not asked for */
    struct thread_label label;

    /* The rest belongs to trace/dump/. */
    bool is_settled;
    struct resting_state resting;
    struct stack_record *sample;
};

/* What a runtime schedules by itself: a goroutine. */
struct dumped_task {
    const struct process *process;
    struct unwound unwound;
};

/* What the sandbox last said of a process. */
struct dumped_process {
    struct capture_plan plan;
    bool has_tasks;
    const char *problem; /* a sentence on what of it could not be read, or NULL */
};

/* For a dump that must be cheap. It leaves a thread that keeps running without frames. */
struct dump_limits {
    const struct pid_list *host_tids; /* sorted; the only threads to read */
    uint64_t tasks;                   /* of each process */
    uint64_t deadline_usec;           /* after which no process is begun */
};

/* A zeroed one is closed. */
struct thread_dump {
    VEC_OF(struct dumped_thread); /* by host TID */
    struct {
        VEC_OF(struct dumped_task);
    } tasks;
    struct unwind_notes notes;

    const struct target *target;
    const struct process_list *processes;
    const struct dump_limits *limits; /* NULL if it has none */
    struct dumped_process *facts;     /* one for each of those */
    struct unwinder unwinder;
    struct resting_reader resting;
    struct intern_pool texts;
};

/* The processes were read with PROCESS_STATUS, and must outlast the dump. */
int thread_dump_take(struct thread_dump *dump, const struct target *target,
                     const struct process_list *processes, bool with_frames, struct error *err);
/* The same with frames. The limits must outlast the dump too. */
int thread_dump_take_within(struct thread_dump *dump, const struct target *target,
                            const struct process_list *processes, const struct dump_limits *limits,
                            struct error *err);
void thread_dump_close(struct thread_dump *dump);

/* Gives a sample to each thread that is not settled, as far as that can be done in a short time. */
void thread_dump_sample(struct thread_dump *dump);
