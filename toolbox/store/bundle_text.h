/* A bundle's bytes, in whatever form a ticket, a mail or a Windows shell has left them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Reads a file, or stdin for "-", and unpacks it if it is gzipped. */
int bundle_text_load(const char *path, struct buffer *text, struct error *err);

/* Returns whether the text is UTF-16. If so, `json` gets the same JSON in ASCII. */
bool bundle_text_convert(const char *text, size_t length, struct buffer *json);

/*
 * Fails for an archive, and for text that holds far more values than a bundle of its length.
 * Those would take the JSON parser up to 70 times that length in memory.
 */
int bundle_text_check(const char *text, size_t length, struct error *err);
