/*
 * Some languages keep frames outside the stack that a sample copies, and those are gone by the time
 * the sandbox looks. Each has a function here that records them, in the sampled thread's context.
 * It gets its own plan, which came from hostile memory, and returns how many bytes it wrote.
 */
#pragma once

#include "unwind/thread_state.h"

struct capture_request {
    struct capture_plan plan;
    struct registers registers;
    __u64 thread_pointer;
};

struct capture {
    __u64 words[CAPTURE_MAX_BYTES / sizeof(__u64)];
};

/*
 * The includer defines these two, which return NULL only to satisfy the verifier. A language's
 * function is global and has no arguments, so that it is verified once, from Linux 5.10 on.
 */
static __always_inline const struct capture_request *capture_request(void);
static __always_inline struct capture *capture_area(void);

#include "unwind/go/capture.bpf.h"
#include "unwind/node/capture.bpf.h"
#include "unwind/python/capture.bpf.h"

static __always_inline __u32 capture_frames(__u64 kind)
{
    switch (kind) {
    case CAPTURE_GO:
        return capture_go();
    case CAPTURE_PYTHON:
        return python_capture_frames();
    case CAPTURE_NODE:
        return v8_capture_frames();
    default:
        return 0;
    }
}
