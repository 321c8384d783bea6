/*
 * Which of its functions use the CPU, and which touch new memory. Each profile starts only once the
 * container's counters show that there is something to explain, so most containers pay for neither.
 */
#pragma once

#include "evidence/evidence.h"
#include "evidence/whole_stacks.h"

/* clang-format off */
#define SPOT_FIELDS(F) \
    F(GAUGE, pid) \
    F(GAUGE, host_tid) \
    F(TEXT, function) /* the program's own; NULL if the stack had no frames */ \
    F(TEXT, file) \
    F(GAUGE, line) \
    F(TEXT, innermost) /* where that is a function of a library or of its runtime */ \
    F(TEXT, callers) /* a few, innermost first */ \
    F(GAUGE, weight) /* samples, or page faults */
DEFINE_STRUCT(code_spot, SPOT_FIELDS)

#define PROFILE_FIELDS(F) \
    F(PROBLEM, problem) \
    F(LIST, spots, code_spot, .is_incidental = true) /* the heaviest first */ \
    F(OBJECT, folded, folded_stacks, .is_optional = true, .is_incidental = true)
DEFINE_STRUCT(cpu_profile_evidence, PROFILE_FIELDS)
/* clang-format on */

/* The second has the same fields. */
#define fault_profile_evidence cpu_profile_evidence
#define fault_profile_evidence_fields cpu_profile_evidence_fields

extern const struct evidence_kind evidence_cpu_profile;
extern const struct evidence_kind evidence_fault_profile;
