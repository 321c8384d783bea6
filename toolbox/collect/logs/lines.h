/* Turns a log's entries into the lines that were asked for. */
#pragma once

#include "collect/logs/entry.h"

#define LOG_ALL UINT64_MAX

struct log_selection {
    uint64_t since_nsec, until_nsec; /* both included; 0 and LOG_ALL for no bound */
    uint64_t tail;                   /* the last so many lines between those, or LOG_ALL */
};

#define WHOLE_LOG ((struct log_selection){.until_nsec = LOG_ALL, .tail = LOG_ALL})

struct log_lines {
    struct log_selection selection;
    /*
     * Gets each line, with the time of its first part. is_partial is set only past LOG_LINE_MAX. It
     * returns 0, or a negative errno that ends the reading. Without it, lines are only counted.
     */
    int (*take)(void *context, const struct log_entry *line);
    void *context;

    uint64_t to_skip, count;
    uint64_t damaged; /* records that could not be decoded */
    bool is_past_end; /* no later entry will be selected */
    struct unfinished_line {
        struct buffer text;
        uint64_t time_nsec;
        bool is_begun;
    } unfinished[2]; /* of stdout and stderr */
};

/* A runtime takes the time for each stream on its own, so entries are slightly out of order. */
#define LOG_DISORDER_NSEC UINT64_C(1000000000)

int log_lines_add(struct log_lines *lines, const struct log_entry *entry);
/* Passes on the lines that never got their newline. */
int log_lines_finish(struct log_lines *lines);
void log_lines_free(struct log_lines *lines);
