/* Where in a log's files a selection begins, at a cost that follows the selection's size. */
#pragma once

#include "collect/logs/file.h"
#include "collect/logs/lines.h"

struct log_position {
    size_t file;
    uint64_t offset;
    uint64_t lines_to_skip; /* of the selected ones from there on */
};

/* There must be a file. Unless `last_is_whole`, the last one may end within a record. */
int log_seek(const struct log_files *files, enum log_format format, bool last_is_whole,
             struct log_selection selection, struct log_position *start);

/* Feeds the entries from there on to `lines`, and leaves the cursor where it stopped. */
int log_read_from(const struct log_files *files, enum log_format format, bool last_is_whole,
                  struct log_position start, struct log_cursor *cursor, struct log_lines *lines);
/* The same for the rest of one file. */
int log_read_on(struct log_cursor *cursor, struct log_lines *lines);
