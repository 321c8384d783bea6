/* A log in the systemd journal, through the host's journalctl. */
#pragma once

#include "collect/logs/lines.h"

/* A zeroed one is closed. */
struct journal {
    pid_t child;
    int output_fd, errors_fd;
    uint64_t patience_usec;
    struct buffer pending, scratch, cursor;
    size_t used;
};

struct journal_query {
    const struct host *host;
    const char *match;
    uid_t owner;
    bool follows;
};

int journal_open(struct journal *journal, const struct journal_query *query,
                 struct log_selection selection, struct error *err);
/* Feeds entries to `lines`: all of them, or without `waits` those that have arrived. */
int journal_read(struct journal *journal, bool waits, struct log_lines *lines, struct error *err);
void journal_close(struct journal *journal);
