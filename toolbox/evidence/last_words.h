/* Picks the lines of a log that say why a program died. They are often not the last. */
#pragma once

#include "base/vec.h"
#include "collect/logs/entry.h"

enum {
    LAST_WORDS_QUOTED = 6,
    LAST_WORDS_LINE_MAX = 400,
};

enum line_weight {
    WEIGHT_NONE,
    WEIGHT_ERROR, /* counts only among the very last lines */
    WEIGHT_FATAL,
};

/* A zeroed one has seen nothing. */
struct last_words {
    struct string_list recent;
    uint64_t last_nsec, line_count;
    bool is_in_traceback;

    /* The latest line of each weight, with those that belong to it. */
    struct candidate {
        struct string_list lines;
        char *key;
        uint64_t time_nsec, line_number;
        size_t still_wanted;
        bool continues; /* the next line has the message */
    } best[WEIGHT_FATAL + 1];
};

/* For log_lines.take, with a struct last_words as its context. */
int last_words_add(void *context, const struct log_entry *entry);
/* NULL if no line explains an end that came at the log's last line. */
const struct candidate *last_words_cause(const struct last_words *words, enum line_weight least);
void last_words_free(struct last_words *words);

/* How much a line looks like an error, by itself. */
enum line_weight log_line_weight(const char *line);
/* A copy without colours or a carriage return, cut to LAST_WORDS_LINE_MAX. The caller frees it. */
char *log_line_tidy(const char *text, size_t length);
