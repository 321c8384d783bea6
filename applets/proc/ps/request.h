/* What a `ps` command line asks for, in its UNIX, BSD and GNU spellings. */
#pragma once

#include "applets/proc/ps/fields.h"
#include "cli/applet.h"

enum {
    PS_OPTION_SORT = LONG_ONLY,
    PS_OPTION_FOREST,
    PS_OPTION_NO_HEADERS,
};

struct ps_column {
    const struct ps_field *field;
    const char *header; /* NULL for a column that only JSON has */
    size_t width;
};

struct ps_sort_key {
    const struct ps_field *field;
    bool is_falling;
};

struct ps_request {
    struct {
        VEC_OF(struct ps_column);
    } columns;
    struct {
        VEC_OF(struct ps_sort_key);
    } order;
    struct pid_list pids; /* empty for all */
    bool lists_threads;
    bool is_forest;
    bool hides_header;
    bool is_wide;
    struct string_list texts; /* that the headers point into */
};

int ps_request_parse(struct invocation *call, struct ps_request *request);
void ps_request_free(struct ps_request *request);
/* True for "-aux", which everyone takes for "aux". */
bool ps_is_operand(const char *word);
/* Whether the word is valid as BSD options or PIDs: aux and opid are, api and kafka are not. */
bool ps_is_keyword(const char *word);
