/* A Java thread's name and state, and the lock that it waits for. */
#pragma once

#include "unwind/java/objects.h"
#include "unwind/java/threads.h"
#include "unwind/runtime_report.h"

enum {
    JAVA_NAME_MAX = 256,
};

struct labeller {
    struct objects objects;
    struct java_threads threads;
    /* Offsets in java.lang.Thread. From Java 19 on, the status is in another object, its holder. */
    struct {
        uint32_t name, java_thread, id, blocker, holder, status;
    } field;
    uint64_t last_lock_holder; /* many threads often wait for the same one */
    char name[JAVA_NAME_MAX], waits_for[3 * JAVA_NAME_MAX];
};

/* Leaves the label as it is for a thread that is not Java's, and while objects are being moved. */
void label_java_thread(struct labeller *labeller, const struct vm *vm, pid_t tid,
                       struct thread_label *label);
