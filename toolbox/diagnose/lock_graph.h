/* Who waits for whose lock, from glibc's mutexes and from the stacks. */
#pragma once

#include "diagnose/resting.h"

/* A thread, or the goroutines at one place, that waited for one lock throughout. */
struct lock_waiter {
    struct resting resting;
    size_t count;
    const char *lock;
    struct resting holder; /* all NULL if it is not known */
    bool holder_is_guess, holder_is_gone;
    struct lock_waiter *next; /* the holder, if it is one of these too */
    /* Where following `next` ends: at one that has none, or at the first one of a cycle. */
    struct lock_waiter *last;
};

struct lock_graph {
    VEC_OF(struct lock_waiter);
};

void lock_graph_build(const struct inquiry *inquiry, struct lock_graph *graph);
void lock_graph_free(struct lock_graph *graph);

/* For one that is a `last`: whether the records of the locks show that it can never go on. */
bool lock_waiter_is_deadlocked(const struct lock_waiter *waiter);
