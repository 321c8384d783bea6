/* What the recording adds to a window. Nothing gathers it: store/hindsight.h fills it in. */
#pragma once

#include "evidence/courses.h"

/* clang-format off */
/* Since when the recorded windows have drawn a warning from one rule. */
#define ONSET_FIELDS(F) \
    F(TEXT, code) \
    F(GAUGE, time_usec) /* since the epoch */ \
    F(FLAG, may_be_earlier) /* nothing was recorded just before */
DEFINE_STRUCT(onset, ONSET_FIELDS)

#define CHANGE_FIELDS(F) \
    F(GAUGE, time_usec) \
    F(TEXT, summary) \
    F(TEXT, neighbor) /* the other container that started, or NULL for one of its own changes */
DEFINE_STRUCT(change, CHANGE_FIELDS)

#define HINDSIGHT_FIELDS(F) \
    F(PROBLEM, problem) \
    F(GAUGE, time_usec, .is_incidental = true) /* the end of the window */ \
    F(GAUGE, interval_usec, .is_incidental = true) \
    F(TEXT, death_bundle, .is_incidental = true) /* the path of the last one that was saved */ \
    F(LIST, onsets, onset, .is_incidental = true) \
    F(LIST, changes, change, .is_incidental = true) /* the oldest first */ \
    F(LIST, courses, course, .is_incidental = true) /* of this run, as usage_courses has them */
DEFINE_STRUCT(hindsight_evidence, HINDSIGHT_FIELDS)
/* clang-format on */

/* A change goes with an onset if it came at most this long before. */
#define CHANGE_LEAD_USEC (120 * USEC_PER_SEC)
#define HINDSIGHT_SPAN_USEC (3600 * USEC_PER_SEC)

extern const struct evidence_kind evidence_hindsight;
