/*
 * A log's files, and reading the entries of one. These calls can block, and set the marks of
 * base/watchdog.h.
 */
#pragma once

#include <zlib.h>

#include "collect/logs/entry.h"

struct log_file {
    char *path;
    int fd;
    ino_t inode;
    uint64_t size; /* when it was opened */
    bool is_compressed;
};

/* Oldest first. Holding them all open keeps a rotation from changing what is read. */
struct log_files {
    VEC_OF(struct log_file);
};

struct log_place {
    int root_fd;
    const char *path; /* of the newest file */
    uid_t owner;      /* unless it is 0, a file that this user does not own is refused */
};

/* Finds none, and succeeds, if the directory has none. */
int log_files_open(const struct log_place *place, struct log_files *files, struct error *err);
void log_files_close(struct log_files *files);
/* The inode that has the newest file's name now; 0 if there is none. */
ino_t log_newest_inode(const struct log_place *place);

/* A zeroed one is closed. */
struct log_cursor {
    const struct log_file *file;
    enum log_format format;
    uint64_t offset; /* of the next byte to fetch */
    uint64_t limit;  /* it fetches no further; a compressed file has none */
    bool is_whole;   /* at the limit, what is left is a record or is damage */
    uint64_t damaged;

    gzFile compressed;
    struct buffer fetched, scratch;
    size_t used;
    bool is_in_damage, seeks_newline;
};

#define AUTO_CURSOR AUTO(log_cursor_close)

/* At an offset other than 0, it passes over the record that it lands in. */
void log_cursor_open(struct log_cursor *cursor, const struct log_file *file, enum log_format format,
                     uint64_t offset);
/* 1 for an entry, 0 at the limit, or a negative errno. */
int log_cursor_next(struct log_cursor *cursor, struct log_entry *entry);
void log_cursor_close(struct log_cursor *cursor);

/* The time of the first entry from that offset on; 0 if there is none. */
uint64_t log_time_at(const struct log_file *file, enum log_format format, uint64_t offset);
