/* Writing HTML in which a container's text can only ever be text. */
#pragma once

#include "base/buffer.h"

/*
 * The format is markup, and each %s is escaped, for an element's content or a quoted attribute.
 * The other conversions are %zu, %.Nf with one digit for N, and %%.
 */
void html_add(struct buffer *page, const char *format, ...) PRINTF_LIKE(2, 3);
/* A line of a log or a stack trace: without its colour codes, and with its tabs. */
void html_add_log_text(struct buffer *page, const char *text);

/*
 * Everything up to the body's content, with html.css as the style. The page may load nothing, and
 * runs only scripts that have this nonce.
 */
void html_begin(struct buffer *page, const char *title, const char *nonce);
void html_end(struct buffer *page);
