/* What its JVMs and Go programs say of their own settings, and of their work in the window. */
#pragma once

#include "evidence/evidence.h"

/* clang-format off */
#define RUNTIME_FIELDS(F) \
    F(GAUGE, pid) \
    F(TEXT, language) \
    F(TEXT, version) \
    F(PROBLEM, problem) \
    F(GAUGE, gomaxprocs) \
    F(GAUGE, heap_max_bytes) \
    F(GAUGE, least_heap_used_bytes) /* of the readings, so about what survives a collection */ \
    F(GAUGE, watched_usec, .is_incidental = true) \
    F(GAUGE, collections) /* in that time */ \
    F(GAUGE, gc_usec)
DEFINE_STRUCT(runtime_facts, RUNTIME_FIELDS)

#define RUNTIMES_FIELDS(F) \
    F(PROBLEM, problem) \
    F(LIST, runtimes, runtime_facts, .named_by = "pid")
DEFINE_STRUCT(runtimes_evidence, RUNTIMES_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_runtimes;

/* NULL unless that process is a JVM. */
const struct runtime_facts *runtimes_find_jvm(const struct runtimes_evidence *evidence,
                                              struct figure pid);
