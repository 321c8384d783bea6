/* The names and lines of code objects, kept by address and stamp, so that none can go stale. */
#pragma once

#include "unwind/frame.h"
#include "unwind/python/reader.h"

struct python_codes {
    struct python_code *slots;
    size_t line_bytes; /* that the slots hold */
    size_t allowance;  /* of bytes of line tables that this stack may still read */
};

/* Call it before each stack. */
void python_codes_begin_stack(struct python_codes *codes);
/* False for a frame that Python's own tracebacks leave out. */
bool python_codes_describe(struct python_codes *codes, struct space *space,
                           const struct python_layout *layout, const struct python_record *record,
                           struct frame *frame);
void python_codes_free(struct python_codes *codes);
