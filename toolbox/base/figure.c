#include "base/figure.h"

#include "base/text.h"

static bool either_is(enum figure_state state, struct figure a, struct figure b)
{
    return a.state == state || b.state == state;
}

static bool both_known(struct figure a, struct figure b)
{
    return figure_is_known(a) && figure_is_known(b);
}

struct figure figure_add(struct figure a, struct figure b)
{
    if (either_is(FIGURE_UNKNOWN, a, b))
        return UNKNOWN_FIGURE;
    if (either_is(FIGURE_UNLIMITED, a, b))
        return UNLIMITED_FIGURE;
    uint64_t sum;
    return __builtin_add_overflow(a.value, b.value, &sum) ? UNKNOWN_FIGURE : figure_of(sum);
}

struct figure figure_min(struct figure a, struct figure b)
{
    if (either_is(FIGURE_UNKNOWN, a, b))
        return UNKNOWN_FIGURE;
    if (!both_known(a, b))
        return figure_is_known(a) ? a : b;
    return a.value <= b.value ? a : b;
}

struct figure figure_scale(struct figure figure, uint64_t multiplier, uint64_t divisor)
{
    if (!figure_is_known(figure))
        return figure;
    if (divisor == 0)
        return UNKNOWN_FIGURE;
    unsigned __int128 scaled = (unsigned __int128)figure.value * multiplier / divisor;
    return scaled > UINT64_MAX ? UNKNOWN_FIGURE : figure_of((uint64_t)scaled);
}

struct figure figure_subtract(struct figure a, struct figure b)
{
    if (!figure_is_known(b))
        return UNKNOWN_FIGURE;
    if (!figure_is_known(a))
        return a;
    return figure_of(a.value > b.value ? a.value - b.value : 0);
}

struct figure figure_delta(struct figure before, struct figure after)
{
    if (!both_known(before, after) || after.value < before.value)
        return UNKNOWN_FIGURE;
    return figure_of(after.value - before.value);
}

double figure_to_double(struct figure figure)
{
    if (figure_is_known(figure))
        return (double)figure.value;
    return figure.state == FIGURE_UNLIMITED ? INFINITY : NAN;
}

double figure_ratio(struct figure part, struct figure whole)
{
    if (!both_known(part, whole) || whole.value == 0)
        return NAN;
    return (double)part.value / (double)whole.value;
}

struct figure figure_parse(const char *text)
{
    uint64_t number;
    /* strchr() also matches the terminator, so the end of the text ends a number too. */
    if (!text || scan_u64(&text, &number) < 0 || !strchr(" \t\n", *text))
        return UNKNOWN_FIGURE;
    return figure_of(number);
}

struct figure figure_find(const char *text, const char *key)
{
    return figure_parse(text_find_key(text, key));
}
