/* grep's work on one input: choosing lines, and printing them with their context. */
#pragma once

#include "applets/files/common/input.h"
#include "applets/files/grep/matcher.h"

enum search_report {
    REPORT_LINES,
    REPORT_MATCHES, /* only the parts that match */
    REPORT_NOTHING,
};

enum binary_policy {
    BINARY_MENTION,
    BINARY_AS_TEXT,
    BINARY_SKIP,
};

struct line_search {
    struct matcher matcher;
    enum search_report report;
    enum binary_policy binary;
    bool inverts, shows_names, shows_numbers, shows_offsets, has_context;
    bool ends_names_with_nul;
    char line_end;
    uint64_t before, after;
    uint64_t max_count;
    bool has_printed; /* so the next group of lines needs a separator */
};

/* Returns how many lines were selected. */
uint64_t line_search_run(struct line_search *search, struct input *input, const char *name);
/* Under -Z a NUL takes the separator's place, and a pipe gets the name's own bytes. */
void line_search_print_name(const struct line_search *search, struct output *out, const char *name,
                            char separator);
