/* A process that runs a Go program. */
#pragma once

#include "unwind/go/layout.h"
#include "unwind/go/on_thread.h"
#include "unwind/language.h"

/* What the processes of one file share. */
struct go_program {
    struct go_binary *binary;
    size_t users;
    bool has_sought_layout, has_layout;
    struct go_layout layout;
};

struct go_process {
    struct space *space;
    struct go_program *program;
    struct go_binary *binary; /* the program's */
    uint64_t bias;
    const char *problem; /* with its goroutines */
    struct go_threads threads;
};

/* NULL, with the problem set, if the runtime's types cannot be read. */
const struct go_layout *go_layout_of(struct go_process *process);
/* What to read constant data through: the file, or else `spare`, which it fills in. */
struct go_image *go_data_of(struct go_process *process, struct go_image *spare);
/* From a sample's capture, or from the process for a thread that is not running. */
bool go_thread_of(struct go_process *process, const struct snapshot *snapshot,
                  struct go_thread *thread);

/* A slice of pointers in the process. It is empty if it was not found, as while Go is starting. */
struct go_slice {
    uint64_t items, count;
};

/* runtime.allgs, which also holds the goroutines that have ended. */
struct go_slice go_all_goroutines(struct go_process *process);
/* runtime.allp, whose length is GOMAXPROCS. */
struct go_slice go_all_processors(struct go_process *process);

/* Members of the language's descriptor, in step.c and goroutines.c. */
enum step go_step(void *state, struct walk *walk);
void go_list_goroutines(void *state, const struct snapshot *threads, size_t thread_count,
                        struct task_sink *sink);
