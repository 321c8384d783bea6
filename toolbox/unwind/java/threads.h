/* The JVM's list of Java threads. Its collector's threads and the like are not on it. */
#pragma once

#include "unwind/java/vm.h"

struct java_thread {
    pid_t tid;
    uint64_t address;
    /* A monitor can name its owner by either of these, or by the address. */
    struct address_range stack;
    uint64_t owner_id;
};

struct java_threads {
    uint64_t list;   /* what these were read from */
    uint32_t length; /* and how long it was */
    uint64_t searched_count;
    VEC_OF(struct java_thread); /* sorted by TID */
};

pid_t java_thread_tid(const struct vm *vm, uint64_t thread);

/* These give the address of a JavaThread, or 0. */
uint64_t java_thread_with_tid(const struct vm *vm, struct java_threads *threads, pid_t tid);
/* For the value of a monitor's owner field. */
uint64_t java_thread_named_as_owner(const struct vm *vm, const struct java_threads *threads,
                                    uint64_t owner);
uint64_t java_thread_with_stack_slot(const struct java_threads *threads, uint64_t slot);
/* The first thread that passes the test, which may read the process. */
uint64_t java_thread_search(struct java_threads *threads,
                            bool (*test)(const void *context, uint64_t thread),
                            const void *context);
