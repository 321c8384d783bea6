/*
 * The one place where text from a container is made safe. Unsafe are the C0 and C1 controls, DEL,
 * invalid UTF-8, line separators and the controls that reorder text: each can forge a row or
 * drive the terminal.
 */
#pragma once

#include "base/buffer.h"

/* Adds the bytes with each unsafe one as \n, \r, \t or \xHH. Escaping twice changes nothing. */
void escape_text(struct buffer *out, const char *bytes, size_t length);

/* The same for the result of a format. */
void escape_vformat(struct buffer *out, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Adds a quoted JSON string. Invalid UTF-8, which JSON cannot hold, becomes the text \xHH. */
void escape_json(struct buffer *out, const char *bytes, size_t length);

/* As escape_text(), and then so that no parser of HTML or XML takes any of it for markup. */
void escape_markup(struct buffer *out, const char *bytes, size_t length);

/* The terminal columns that escaped text takes. */
size_t text_width(const char *escaped, size_t length);
/* How many of its bytes fit in that many columns, ending on a whole character. */
size_t text_fit(const char *escaped, size_t length, size_t columns);

/* How many bytes at the start make up one "ESC [ ... m", which sets only colours and styles. */
size_t colour_code_length(const char *bytes, size_t length);
