/*
 * What passes between unwinder.c and the sandbox, in the fields of base/reply.h.
 *
 * A request is a job_head and then, for each thread, its snapshot, its stack and its capture. A
 * reply is a reply_head, the runtime reports, the frames, the stacks, the entries, and the texts to
 * its end. Each part refers to the others by number, and text 0 is NULL.
 */
#pragma once

#include "base/buffer.h"
#include "unwind/process_files.h"
#include "unwind/runtime_report.h"

enum job_flag {
    JOB_DUMP = 1 << 0,    /* exact addresses, and the threads' labels */
    JOB_TASKS = 1 << 1,   /* the runtime's tasks, in place of the threads' stacks */
    JOB_MEASURE = 1 << 2, /* the reports' figures */
};

enum {
    TASKS_MAX = 4000000
};

struct job_head {
    struct image_id image;
    pid_t inner_pid; /* as the process numbers itself */
    unsigned flags;
    uint64_t task_limit; /* 0 for as many as there can be */
    uint64_t subject;    /* the same for the processes of one container */
};

struct reply_head {
    struct capture_plan plan;
    uint32_t problem, caveat; /* texts */
    uint32_t has_tasks;
};

struct wire_frame {
    uint64_t address;
    uint32_t function, file, language, binary, build_id; /* texts */
    uint32_t line;
    uint32_t is_inlined, is_guessed, is_unnamed;
    uint32_t unused;
};

struct wire_stack {
    uint32_t first_frame, depth;
    uint32_t is_cut;
};

/* One for each thread in order, or for each task. */
struct wire_entry {
    uint64_t task_id;
    uint32_t stack;
    uint32_t name, state, waits_for; /* texts */
    uint32_t holder, turns;
};

struct wire_tables {
    struct {
        VEC_OF(struct wire_frame);
    } frames;
    struct {
        VEC_OF(struct wire_stack);
    } stacks;
    struct {
        VEC_OF(struct wire_entry);
    } entries;
};

struct spaces;

/* The sandbox's side. */
void job_answer(struct spaces *all, const struct buffer *request, struct buffer *reply);
