/*
 * Records the sampled thread's Python frames. The verifier follows every round of a loop, but
 * checks a global function only once. So a step is one such function and a batch of steps another,
 * and the two short loops multiply.
 */
#pragma once

#include "unwind/python/reader.h"

enum {
    PYTHON_RECORDS_MAX = 1024,
    PYTHON_BATCH_STEPS = 48,
    PYTHON_BATCHES = 48, /* enough to search a list of 1,000 threads first */
};

struct python_capture {
    struct python_record records[PYTHON_RECORDS_MAX];
    __u32 count;
    __u32 search; /* an enum python_search */
    struct python_reader reader;
};

_Static_assert(sizeof(struct python_capture) <= sizeof(struct capture), "it is a capture");

/* These two return whether there is more to do. */
__noinline int python_capture_step(void)
{
    const struct capture_request *request = capture_request();
    struct python_capture *capture = (void *)capture_area();
    if (!request || !capture)
        return false;
    const struct python_layout *layout = (const void *)request->plan.words;
    if (capture->search == PYTHON_SEARCH_GOES_ON) {
        capture->search = python_search(NULL, layout, &capture->reader);
        return capture->search != PYTHON_SEARCH_FAILED;
    }
    __u64 count = capture->count;
    barrier_var(count);
    if (count >= PYTHON_RECORDS_MAX)
        return false;
    struct python_record *record = &capture->records[count];
    if (!python_next_record(NULL, layout, &capture->reader, record)) {
        capture->count = 0;
        return false;
    }
    capture->count++;
    return record->instruction != PYTHON_RECORD_END;
}

__noinline int python_capture_batch(void)
{
#pragma nounroll
    for (int i = 0; i < PYTHON_BATCH_STEPS; i++) {
        if (!python_capture_step())
            return false;
    }
    return true;
}

__noinline int python_capture_frames(void)
{
    const struct capture_request *request = capture_request();
    struct python_capture *capture = (void *)capture_area();
    if (!request || !capture)
        return 0;
    capture->count = 0;
    capture->search = python_begin(NULL, (const void *)request->plan.words, &capture->reader,
                                   request->thread_pointer);
    if (capture->search == PYTHON_SEARCH_FAILED)
        return 0;
#pragma nounroll
    for (int i = 0; i < PYTHON_BATCHES; i++) {
        if (!python_capture_batch())
            break;
    }
    return capture->count * sizeof(struct python_record);
}
