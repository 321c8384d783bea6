/*
 * Long work with many calls that can block for good, such as a walk of a container's files. It runs
 * in one child, on the caller's own stdin, stdout and stderr, and marks each such call. A second
 * thread there watches the marks. When one call outlasts the deadline, or the caller is interrupted
 * or dies, that thread closes every inherited descriptor: a thread that waits for a FUSE server
 * cannot always be killed, and would keep a pipeline open. Time outside the marks never counts.
 */
#pragma once

#include "base/error.h"

struct watched_work {
    uint64_t timeout_usec;
    void *context;
    /* These run in the child, and all but run() may be NULL. prepare() has it single-threaded. */
    int (*prepare)(void *context, struct error *err);
    int (*run)(void *context, struct error *err);
    /* In the watching thread, as the work is given up. Unless is_stuck, run() is still running. */
    void (*abandon)(void *context, bool is_stuck);
};

/*
 * Returns what run() returned, or -ETIME with the label of the call in the error. A signal that
 * interrupts the caller or kills the child (SIGPIPE) ends the caller in the same way.
 */
int watchdog_run(const struct watched_work *work, struct error *err);

/* The marks. They keep errno, do not nest, and cost nothing outside watchdog_run(). */
void watchdog_enter(const char *label);
void watchdog_leave(void);

/* Yields the value of a call that is made between the marks. */
#define WATCHED(label, call)                                                                       \
    ({                                                                                             \
        watchdog_enter(label);                                                                     \
        __auto_type watched_ = (call);                                                             \
        watchdog_leave();                                                                          \
        watched_;                                                                                  \
    })
