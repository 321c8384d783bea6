/*
 * Where an applet's answer goes. There are four ways to write one:
 *   output/record.h  nested records, for JSON
 *   output/table.h   rows, as a JSON array or as aligned columns
 *   output/stream.h  the same, for rows that are written as they come
 *   the functions here, for sentences and for the layout of a standard tool
 */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

enum color_choice {
    COLOR_AUTO,
    COLOR_ALWAYS,
    COLOR_NEVER,
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_REVERSE,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_ACCENT,
};

enum {
    RECORD_DEPTH_MAX = 16
};

struct record_level {
    bool is_array;
    bool has_members;
};

struct output {
    FILE *stream;
    bool json;
    bool color;
    bool terminal;
    const char *path; /* may be set, to name a file in errors */

    /* The rest belongs to output/. */
    int write_error;
    bool has_unknowns;
    char *unknown_reason;
    struct buffer scratch;
    bool is_listing;
    size_t depth;
    struct record_level levels[RECORD_DEPTH_MAX];
};

void output_init(struct output *out, FILE *stream, bool json, enum color_choice color);
void output_free(struct output *out);

/*
 * Text for people. These write nothing under --json. The result of the format is escaped as a
 * whole, so an argument can come straight from a container, and a line ends only with
 * output_line() or output_newline().
 */
void output_text(struct output *out, const char *format, ...) PRINTF_LIKE(2, 3);
void output_line(struct output *out, const char *format, ...) PRINTF_LIKE(2, 3);
void output_newline(struct output *out);
void output_tab(struct output *out);
/* As printf's %*s (negative pads on the right), but counting columns after escaping. */
void output_padded(struct output *out, int width, const char *text);
/* Applies to the text that follows, if colour is on. */
void output_style(struct output *out, enum style style);

/* Not escaped: for the program's own control characters, or file bytes that go to no terminal. */
void output_raw(struct output *out, const void *bytes, size_t length);

/* The terminal's width, or 0 when the output is not a terminal and so must not be cut. */
size_t output_width(const struct output *out);

/* Streams call this after each record, and stop when it fails. */
int output_flush(struct output *out, struct error *err);

/* For a stream that may stay silent: else `... | head -1` would last until its next line. */
void output_end_if_unread(const struct output *out);

/*
 * Says why some values are unknown. The first reason given is printed once, on stderr, by
 * output_report_unknowns(), which the dispatcher calls when the applet has succeeded. Unknown
 * cells in a table or record with no reason given get a general line.
 */
void output_explain_unknown(struct output *out, const char *format, ...) PRINTF_LIKE(2, 3);
void output_report_unknowns(struct output *out);

/* One escaped line on stderr, after "cgdbg: ". */
void output_warn(const char *format, ...) PRINTF_LIKE(1, 2);
/* A line on stderr that the next one overwrites, shown only on a terminal. */
void output_progress(const char *format, ...) PRINTF_LIKE(1, 2);
void output_progress_clear(void);
