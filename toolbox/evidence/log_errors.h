/* The error that it logged most often in the last seconds, with secrets masked. */
#pragma once

#include "evidence/evidence.h"

enum {
    LOG_ERRORS_LINES_MAX = 20000
};

/* clang-format off */
#define LOG_ERRORS_FIELDS(F) \
    F(PROBLEM, problem) \
    F(GAUGE, span_usec, .is_incidental = true) \
    F(GAUGE, lines, .is_incidental = true) /* in that time, up to a limit */ \
    F(GAUGE, repeats, .is_incidental = true) /* of this error, with any numbers */ \
    F(TEXT, line, .is_incidental = true) /* its latest; NULL unless it was repeated */ \
    F(GAUGE, interval_usec, .is_incidental = true) /* between repeats, unless they have stopped */
DEFINE_STRUCT(log_errors_evidence, LOG_ERRORS_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_log_errors;
