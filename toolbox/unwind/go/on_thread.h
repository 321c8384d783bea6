/*
 * The stacks of goroutines that are on a thread. A thread's registers fit its stack only while the
 * dump is checking that it does not run, so its walk is kept from then until the goroutines are
 * listed.
 */
#pragma once

#include "base/intern.h"
#include "unwind/walk.h"

struct go_on_thread {
    uint64_t goid; /* 0 if the thread had none */
    uint64_t syscall_sp;
    struct walk walk; /* only its frames and is_cut */
};

/* A zeroed one is empty. */
struct go_threads {
    struct intern_pool tids;
    VEC_OF(struct go_on_thread);
};

struct go_process;

/* Replaces what was known of the thread. */
void go_threads_note(struct go_process *process, const struct snapshot *thread);
/* NULL if it was never noted. */
const struct go_on_thread *go_threads_find(const struct go_threads *threads, pid_t tid);
void go_threads_free(struct go_threads *threads);
