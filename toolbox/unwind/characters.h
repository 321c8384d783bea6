/* Runtimes keep strings as arrays of characters of one width. */
#pragma once

#include "base/buffer.h"

/*
 * Appends them in UTF-8. `width` is 1 for Latin-1, 2 for UTF-16 or 4. A NUL, half of a surrogate
 * pair or a number that is no character becomes U+FFFD.
 */
void characters_to_utf8(const void *characters, size_t count, size_t width, struct buffer *text);
