/* Takes out of a script what an editor on Windows adds: a byte-order mark, and the CR of CRLF. */
#pragma once

#include "base/buffer.h"

enum line_endings {
    ENDINGS_AS_FIRST_LINE, /* so that a script with LF can have CRLF in a here-document */
    ENDINGS_CRLF,
    ENDINGS_LF,
};

struct script_cleaner {
    enum line_endings endings;
    bool has_begun;
    bool holds_return; /* the next byte decides on it; at the end of the script it is dropped */
};

/* Adds the next piece of the script to `clean`, which grows by at most `length` + 1. */
void script_clean(struct script_cleaner *cleaner, const char *bytes, size_t length,
                  struct buffer *clean);
