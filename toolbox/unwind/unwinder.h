/*
 * From threads' registers to stacks of names, and from a process to its language runtimes. This is
 * what the rest of cgdbg calls. It parses nothing of the container's itself: see unwind/sandbox.h.
 */
#pragma once

#include "base/intern.h"
#include "kernel/capabilities.h"
#include "kernel/process.h"
#include "unwind/job.h"
#include "unwind/sandbox.h"
#include "unwind/walk.h"

/* Of distinct stacks and names. Beyond it, stacks are unknown. */
#define UNWINDER_KEPT_MAX_BYTES GIB

enum {
    /* After this many of a container's processes have blocked, the others are not tried. */
    UNWINDER_STALLS_MAX = 3,
    /* A job that takes this long counts as blocked, even if it succeeds. */
    UNWINDER_SLOW_TIMEOUTS = 10,
};

/* Equal stacks and equal texts are one pointer, and last until the unwinder is closed. */
struct stack {
    const struct frame *frames; /* the innermost first */
    size_t depth;
    bool is_cut; /* frames are missing beyond the last; all of them, if the depth is 0 */
};

struct unwound {
    uint64_t task_id;
    const struct stack *stack;
    struct thread_label label;
};

struct unwind_result {
    VEC_OF(struct unwound); /* one for each thread in order, or with JOB_TASKS for each task */
    struct {
        VEC_OF(struct runtime_report);
    } runtimes;
    struct capture_plan plan;
    bool has_tasks;
    const char *caveat;  /* of its language, or NULL */
    const char *problem; /* a sentence on what could not be read, or NULL */
};

/* A zeroed one is closed. */
struct unwinder {
    struct sandbox sandbox;
    struct intern_pool kept;
    struct intern_pool
        failed_images; /* that blocked or ended the sandbox, and are not tried again */
    struct {
        VEC_OF(const char *);
    } failures; /* by the number of the image */
    struct {
        VEC_OF(uint64_t);
    } stalls; /* the subject of each job that ran out of time */
};

void unwinder_open(struct unwinder *unwinder, const struct host *host);
void unwinder_close(struct unwinder *unwinder);

/* Replaces the result. If the process cannot be read, each thread has an empty stack. */
void unwinder_run(struct unwinder *unwinder, const struct job_head *job,
                  const struct snapshot *threads, size_t thread_count,
                  struct unwind_result *result);
void unwind_result_free(struct unwind_result *result);

/* The head of a job for a process that was read with PROCESS_STATUS. */
struct job_head job_for_process(const struct process *process, unsigned flags);

const struct stack *unwinder_unknown_stack(struct unwinder *unwinder);
/* The index of the first guessed frame, or the depth. */
size_t stack_first_guess(const struct stack *stack);

/* Checks and keeps what the sandbox has sent. */
int unwinder_take_reply(struct unwinder *unwinder, const struct buffer *bytes,
                        struct unwind_result *result);
