/*
 * A container's log, from its runtime's files. Reading can block, so do it under base/watchdog.h or
 * in a worker.
 */
#pragma once

#include "collect/logs/journal.h"
#include "collect/logs/seek.h"

/* A zeroed one is closed. */
struct log_reader {
    struct log_lines lines;   /* the caller sets its selection, take and context */
    bool follows;             /* and this */
    bool may_have_lost_lines; /* while following, to a rotation; the caller clears it */

    enum log_format format;
    char *path;
    struct log_place place;
    struct log_files files;
    struct log_cursor cursor;
    uint64_t first_time_nsec; /* of the file being followed, which stays when it is compressed */
    struct journal journal;
};

#define AUTO_LOG AUTO(log_close)

/* Passes on the selected lines. When it follows the journal, they come from log_read_new(). */
int log_read(struct log_reader *reader, const struct host *host, const struct container *container,
             const struct log_source *source, struct error *err);
/* Passes on what has been added since, through rotations. It does not wait. */
int log_read_new(struct log_reader *reader, struct error *err);
/* Goes on with the log of a later run, if that is another file. */
int log_move_on(struct log_reader *reader, const struct log_source *source, struct error *err);
void log_close(struct log_reader *reader);

/*
 * Reads the details of the container's last run that has ended, and narrows the selection to it.
 * Fails with STATUS_FAILED if there is none.
 */
int log_find_ended_run(const struct host *host, const struct container *container,
                       struct container_details *details, struct log_selection *selection,
                       struct error *err);
