/*
 * A measured count that may be unknown or unlimited. A zeroed figure is unknown, so a field that
 * nobody filled in can never pass for a reading of 0.
 *
 * Ratios and rates are doubles under the same rule: NAN is unknown and INFINITY is unlimited.
 */
#pragma once

#include <math.h>

#include "base/macros.h"

enum figure_state {
    FIGURE_UNKNOWN,
    FIGURE_KNOWN,
    FIGURE_UNLIMITED,
};

struct figure {
    enum figure_state state;
    uint64_t value; /* only when known */
};

#define UNKNOWN_FIGURE ((struct figure){.state = FIGURE_UNKNOWN})
#define UNLIMITED_FIGURE ((struct figure){.state = FIGURE_UNLIMITED})

static inline struct figure figure_of(uint64_t value)
{
    return (struct figure){.state = FIGURE_KNOWN, .value = value};
}

static inline bool figure_is_known(struct figure figure)
{
    return figure.state == FIGURE_KNOWN;
}

/* Only for a part of a sum that this kernel does not break out. */
static inline struct figure figure_or_zero(struct figure figure)
{
    return figure_is_known(figure) ? figure : figure_of(0);
}

/* Anything unknown makes the result unknown. */
struct figure figure_add(struct figure a, struct figure b);
struct figure figure_min(struct figure a, struct figure b);
struct figure figure_scale(struct figure figure, uint64_t multiplier, uint64_t divisor);
/* a - b with a floor of 0, for gauges that are read a moment apart. */
struct figure figure_subtract(struct figure a, struct figure b);
/* How far a counter moved. Unknown if it went backwards, since then it was reset. */
struct figure figure_delta(struct figure before, struct figure after);

double figure_to_double(struct figure figure);
/* NAN unless both are known and the whole is not 0. */
double figure_ratio(struct figure part, struct figure whole);

/* The number that starts the text. Unknown for NULL or anything else. */
struct figure figure_parse(const char *text);
/* The number after a key, as text_find_key() finds it. */
struct figure figure_find(const char *text, const char *key);
