/* Every thread, at both ends of the window. The two readings show which ran, and which did not. */
#pragma once

#include "evidence/evidence.h"

/* clang-format off */
#define THREAD_FIELDS(F) \
    F(GAUGE, pid) \
    F(GAUGE, tid) \
    F(GAUGE, host_tid) \
    F(GAUGE, start_ticks, .is_incidental = true) \
    F(TEXT, comm) \
    F(TEXT, state) \
    F(TEXT, wchan) \
    F(COUNTER, cpu_usec) \
    F(COUNTER, wait_usec) /* for a CPU, which includes being throttled */ \
    F(COUNTER, runs) /* how often it was put on a CPU */
DEFINE_STRUCT(thread_facts, THREAD_FIELDS)

#define THREADS_FIELDS(F) \
    F(PROBLEM, problem) \
    F(COUNTER, read_at_usec, .is_incidental = true) /* just outside the window, on the monotonic clock */ \
    F(LIST, threads, thread_facts, .is_incidental = true) /* in order of host TID */
DEFINE_STRUCT(threads_evidence, THREADS_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_threads;

/* NULL if it is not there. */
const struct thread_facts *threads_find(const struct threads_evidence *evidence,
                                        struct figure host_tid);
/* The same thread, and not just the same number, in another list; NULL if it is not there. */
const struct thread_facts *threads_find_same(const struct threads_evidence *evidence,
                                             const struct thread_facts *thread);
