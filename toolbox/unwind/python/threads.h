/* From a thread to its PyThreadState and its frames, in live memory. */
#pragma once

#include "unwind/python/layout.h"
#include "unwind/walk.h"

struct python_records {
    VEC_OF(struct python_record);
};

/*
 * Fills in the layout's slot, if it can, by looking for a thread's state where the C library would
 * keep it. False if the runtime has no thread with frames yet.
 */
bool python_find_slot(struct space *space, struct python_layout *layout);

/* The records of a thread that is not running. There are none if it runs no Python code. */
void python_read_thread(struct space *space, const struct python_layout *layout,
                        const struct snapshot *thread, struct python_records *records);
