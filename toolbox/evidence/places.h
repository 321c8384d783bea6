/* Where in the program its threads rest, and the locks that only their stacks show. */
#pragma once

#include "evidence/evidence.h"
#include "evidence/whole_stacks.h"

/* clang-format off */
#define PLACE_FIELDS(F) \
    F(GAUGE, pid) \
    F(GAUGE, host_tid) \
    F(GAUGE, goroutines) /* how many, if it stands for those and not for a thread */ \
    F(TEXT, name) /* of a Java thread */ \
    F(TEXT, state) /* in its language's words */ \
    F(TEXT, function) \
    F(TEXT, file) \
    F(GAUGE, line) \
    F(FLAG, is_in_library) /* its stack has none of the program's own code */ \
    F(TEXT, lock) /* that it waited for at every look: "a sync.Mutex" */ \
    F(FLAG, is_for_pool) \
    F(GAUGE, holder) /* an index into this list */ \
    F(FLAG, holder_is_guess) \
    F(FLAG, holder_has_ended) \
    F(FLAG, holder_is_further_on) /* in the function that asks for the lock */ \
    F(FLAG, accepts_connections) \
    F(FLAG, takes_from_queue)
DEFINE_STRUCT(place_facts, PLACE_FIELDS)

#define PLACES_FIELDS(F) \
    F(PROBLEM, problem) \
    F(GAUGE, watched_usec, .is_incidental = true) /* from the first look to the last */ \
    F(LIST, places, place_facts, .is_incidental = true) /* by host TID, and then goroutines */ \
    F(OBJECT, dump, thread_groups, .is_optional = true, .is_incidental = true)
DEFINE_STRUCT(places_evidence, PLACES_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_places;

/* NULL if it is not there. */
const struct place_facts *places_find(const struct places_evidence *evidence,
                                      struct figure host_tid);
