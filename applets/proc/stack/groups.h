/* The threads and goroutines of a dump, with those that are alike together. */
#pragma once

#include "trace/dump/dump.h"

/* A run of threads or a run of tasks. The other pointer is NULL. */
struct group {
    const struct dumped_thread *threads;
    const struct dumped_task *tasks;
    size_t count;
};

/* Threads come before tasks, and the larger groups first. */
struct group_list {
    VEC_OF(struct group);
};

/* Reorders the dump's threads and tasks, and drops the threads that have gone. */
void groups_make(struct thread_dump *dump, struct group_list *groups);
