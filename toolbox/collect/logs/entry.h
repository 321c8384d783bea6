/* One record of a log, and how each format writes it. */
#pragma once

#include "base/buffer.h"
#include "runtime/details.h"

/* A longer record is damage, and a longer line is passed on in pieces. */
#define LOG_LINE_MAX (4 * MIB)

struct log_entry {
    uint64_t time_nsec;
    bool is_stderr;
    bool is_partial;  /* the next entry of its stream continues the line */
    const char *text; /* borrowed; without the newline, and it may hold any byte */
    size_t length;
};

enum decoded {
    DECODED_ENTRY,
    DECODED_BLANK,
    DECODED_DAMAGE,
    DECODED_TOO_SHORT, /* nothing was used */
};

struct log_input {
    const char *bytes; /* a NUL follows them */
    size_t length;
    bool is_whole; /* no more will follow, so a last line needs no newline */
};

/* Decodes the first record, and moves past what it used. The text may lie in `scratch`. */
enum decoded log_decode(enum log_format format, struct log_input *input, struct buffer *scratch,
                        struct log_entry *entry);

/* One line of `journalctl -o json`. Its cursor replaces the contents of `cursor`. */
enum decoded journal_decode(const char *line, size_t length, struct buffer *scratch,
                            struct log_entry *entry, struct buffer *cursor);
