/* A growable run of bytes. A zeroed one is empty; once written to, it is also NUL-terminated. */
#pragma once

#include <stdarg.h>

#include "base/cleanup.h"
#include "base/macros.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

#define AUTO_BUFFER AUTO(buffer_free)

/* Makes room for `extra` more bytes and a NUL, and returns where they go. */
__attribute__((returns_nonnull)) char *buffer_reserve(struct buffer *buffer, size_t extra);
/* Cuts the buffer to `length`, or extends it over bytes written after buffer_reserve(). */
void buffer_set_length(struct buffer *buffer, size_t length);

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_repeat(struct buffer *buffer, char character, size_t count);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* Adds text, after the separator unless the buffer is empty. */
void buffer_join(struct buffer *buffer, const char *separator, const char *text);

/* Never NULL. */
static inline const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

/* Hands the string to the caller and leaves the buffer empty. Never NULL. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
