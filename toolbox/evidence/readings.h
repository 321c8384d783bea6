/* Samples from within the window, for the charts of `report`. No rule reads them. */
#pragma once

#include "base/units.h"
#include "evidence/evidence.h"

/* Over less, a quota's 100 ms periods would make steady use look jagged. */
#define READINGS_APART_USEC (450 * USEC_PER_MSEC)

/* clang-format off */
#define READINGS_FIELDS(F) \
    F(PROBLEM, problem) \
    F(LIST, samples, sample, .is_incidental = true) /* with only the parts that are charted */
DEFINE_STRUCT(readings_evidence, READINGS_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_readings;
