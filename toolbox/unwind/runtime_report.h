/* What a language's runtime says of itself and of its threads. */
#pragma once

#include "base/figure.h"

struct runtime_report {
    char language[16]; /* the name of a struct language */
    char version[48];  /* such as "1.22.3"; empty if it is not known */
    /* A sentence on why its frames are missing or only native ones; empty if it is read in full. */
    char problem[256];

    /* Each is unknown unless the language has it. */
    struct figure heap_used_bytes, heap_committed_bytes, heap_max_bytes;
    struct figure gc_count, gc_usec, uptime_usec;
    struct figure gomaxprocs;
};

/* The texts are NULL where the language has nothing to say. */
struct thread_label {
    const char *name;      /* in full, where the kernel has only 15 bytes */
    const char *state;     /* the language's own word: "BLOCKED", "chan receive" */
    const char *waits_for; /* such as "a java.lang.Object that thread "worker-1" holds" */
    uint32_t holder;       /* the TID of that thread, as the process numbers it; or 0 */
    uint32_t turns;        /* of a task: it changes when the task runs, and wraps around early */
};
