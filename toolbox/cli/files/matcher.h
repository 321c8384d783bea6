/* grep's patterns, over bytes. */
#pragma once

#include <regex.h>

#include "base/error.h"
#include "base/vec.h"

enum pattern_syntax {
    PATTERN_BASIC,
    PATTERN_EXTENDED,
    PATTERN_FIXED,
};

struct pattern {
    char *literal; /* for one with nothing special in it, which memmem() finds far sooner */
    size_t length;
    regex_t regex;
};

struct matcher {
    VEC_OF(struct pattern);
    /* Set these before adding patterns. */
    enum pattern_syntax syntax;
    bool ignores_case, whole_words, whole_lines;
};

/* Each line of the text is a pattern. */
int matcher_add(struct matcher *matcher, const char *text, struct error *err);
void matcher_free(struct matcher *matcher);

struct span {
    size_t start, end;
};

/* The leftmost match that starts at `from` or later, and of those the longest. */
bool matcher_find(struct matcher *matcher, const char *line, size_t length, size_t from,
                  struct span *match);
