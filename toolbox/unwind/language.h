/*
 * A language is one directory with one descriptor:
 *
 *     DEFINE_LANGUAGE(go) = {.name = "go", .attach = attach, .detach = detach, .step = step};
 *
 * At each frame the walk asks the process's languages to step, and native code's tables come last.
 * All of it runs in the sandbox (unwind/sandbox.h), on hostile input: bound every loop and length.
 */
#pragma once

#include "base/registry.h"
#include "unwind/runtime_report.h"
#include "unwind/walk.h"

/* Takes the stacks of what a runtime schedules by itself, as Go does goroutines. */
struct task_sink {
    /* The walk has been run, or is empty if the task moved each time that it was read. */
    void (*add)(struct task_sink *sink, uint64_t id, const struct thread_label *label,
                const struct walk *walk);
    uint64_t limit; /* on the tasks to read, unless it is 0 */
};

/* Only the first three members are required. `state` is what attach() returned. */
struct language {
    const char *name;
    /*
     * Returns NULL if the process is not of this language; it is asked again when more files are
     * mapped. For a version that it cannot read, it returns a state whose report has a problem.
     * The runtime may still be starting.
     */
    void *(*attach)(struct space *space);
    void (*detach)(void *state);

    /* Fills in the version and the problem. It is called after each job, so it must be quick. */
    void (*describe)(void *state, struct runtime_report *report);
    /* Fills in the figures, for `mem` and `limits`. */
    void (*measure)(void *state, struct runtime_report *report);

    /* Adds the frames of the code at the PC, inlined ones first, and moves to the caller. */
    enum step (*step)(void *state, struct walk *walk);
    /* After the last step, to put an interpreter's frames in place of its loop's. */
    void (*finish)(void *state, struct walk *walk);
    /* For a language with BPF code (unwind/capture.bpf.h). False if there is no plan yet. */
    bool (*plan_capture)(void *state, struct capture_plan *plan);

    /* The rest is for a thread dump. */
    const char *caveat; /* a sentence on waits that are on no stack */
    /* The texts must last until the next call. */
    void (*label_thread)(void *state, const struct snapshot *thread, struct thread_label *label);
    /* `threads` are those whose registers are known: a task that is on one has its stack there. */
    void (*list_tasks)(void *state, const struct snapshot *threads, size_t thread_count,
                       struct task_sink *sink);
};

#define DEFINE_LANGUAGE(identifier)                                                                \
    static const struct language language_##identifier;                                            \
    REGISTER(languages, language_##identifier);                                                    \
    static const struct language language_##identifier
