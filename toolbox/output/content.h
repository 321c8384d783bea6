/* A file's bytes: untouched in a pipe or a file, and on a terminal escaped but for \n and \t. */
#pragma once

#include "output/output.h"

void output_content(struct output *out, const char *bytes, size_t length);

/*
 * The same for one line of a log, without its newline. A terminal keeps the line's colours, which
 * end with it, and does without the carriage return that a container's own terminal added.
 */
void output_log_text(struct output *out, const char *bytes, size_t length);

/* The bytes at the end that begin a UTF-8 character and do not complete it. */
size_t unfinished_character_length(const char *bytes, size_t length);

/* For bytes that come in pieces, which may part in the middle of a character. */
struct content_stream {
    struct output *out;
    struct buffer held;
};

void content_stream_add(struct content_stream *stream, const char *bytes, size_t length);
void content_stream_end(struct content_stream *stream);
