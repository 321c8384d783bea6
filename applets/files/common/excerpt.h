/* What head and tail share: their counts, their headings, and the ends of an input. */
#pragma once

#include "applets/files/common/input.h"

struct excerpt {
    uint64_t count;
    bool in_bytes; /* otherwise in lines */
    char sign;     /* '+', '-' or NUL, as the count was written */
    bool has_headings;
    bool has_printed_heading;
    const char *letters; /* those after the digits of a short count, as in -100f */
    struct {
        VEC_OF(const char *);
    } paths; /* items[count] is NULL */
};

/* For the descriptor: -5 is a count, not an option. */
bool excerpt_is_short_count(const char *word);
/* Reads -n, -c, -q, -v and the operands. */
int excerpt_parse(struct invocation *call, struct excerpt *excerpt);
void excerpt_free(struct excerpt *excerpt);

void excerpt_heading(struct excerpt *excerpt, struct output *out, const char *name);

enum excerpt_side {
    EXCERPT_BEFORE,
    EXCERPT_AFTER,
};

/* These part the input `count` units from its start or from its end, and print one side. */
void excerpt_from_start(const struct excerpt *excerpt, struct input *input, enum excerpt_side side);
void excerpt_from_end(const struct excerpt *excerpt, struct input *input, enum excerpt_side side);
