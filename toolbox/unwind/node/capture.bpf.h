/*
 * Records which function each JavaScript frame runs. The copy of the stack has only the address of
 * a closure, and the collector moves young closures within milliseconds, so another may be there by
 * the time the sandbox looks. A closure's SharedFunctionInfo seldom moves.
 *
 * Native code need not keep the chain of frame pointers, so this scans the stack for all that looks
 * like a frame. The walk uses only the records of the frames that it really comes to.
 */
#pragma once

#include "unwind/node/function.h"

enum {
    V8_CHUNK_BYTES = 512,
    V8_PAGE_BYTES = 4096,
    V8_FRAME_MAX_BYTES = 1 << 20,
};

struct v8_capture {
    struct v8_record records[V8_RECORDS_MAX];
    __u64 count;
    __u64 chunk; /* the address of the next one */
    /* The last two words of the chunk before, and then this one. */
    __u64 words[2 + V8_CHUNK_BYTES / 8];
};

_Static_assert(sizeof(struct v8_capture) <= sizeof(struct capture), "it is a capture");

/* Each function is global, so that the verifier checks it once and not in each round of a loop. */
__noinline int v8_capture_frame(__u64 frame, __u64 context, __u64 function)
{
    if (!v8_is_object(context) || !v8_is_object(function))
        return 0;
    const struct capture_request *request = capture_request();
    struct v8_capture *capture = (void *)capture_area();
    if (!request || !capture || frame < request->registers.at[REGISTER_SP])
        return 0;
    const struct v8_layout *layout = (const void *)request->plan.words;
    __u64 shared = v8_field(NULL, function, layout->function_shared);
    __u32 stamp = v8_stamp(NULL, layout, shared);
    __u64 count = capture->count;
    barrier_var(count);
    if (stamp && count < V8_RECORDS_MAX) {
        capture->records[count] =
            (struct v8_record){shared, stamp, frame - request->registers.at[REGISTER_SP]};
        capture->count++;
    }
    return 0;
}

/* Returns whether there is more to do. */
__noinline int v8_capture_chunk(void)
{
    const struct capture_request *request = capture_request();
    struct v8_capture *capture = (void *)capture_area();
    if (!request || !capture)
        return false;
    __u64 address = capture->chunk, *words = capture->words;
    words[0] = words[V8_CHUNK_BYTES / 8];
    words[1] = words[V8_CHUNK_BYTES / 8 + 1];
    if (bpf_probe_read_user(words + 2, V8_CHUNK_BYTES, (void *)address) == 0) {
        capture->chunk += V8_CHUNK_BYTES;
#pragma nounroll
        for (int i = 0; i < V8_CHUNK_BYTES / 8; i++, address += 8) {
            /* A frame pointer points at the caller's, which is a little higher. */
            if (words[i + 2] - address < V8_FRAME_MAX_BYTES)
                v8_capture_frame(address, words[i + 1], words[i]);
        }
    } else {
        /* A large buffer on the stack can have pages that were never touched. */
        capture->chunk = (address | (V8_PAGE_BYTES - 1)) + 1;
    }
    /* The C library keeps a thread's own record just above its stack. */
    __u64 sp = request->registers.at[REGISTER_SP], scanned = capture->chunk - sp;
    return scanned < V8_CAPTURED_STACK_BYTES && scanned < request->thread_pointer - sp;
}

__noinline int v8_capture_frames(void)
{
    const struct capture_request *request = capture_request();
    struct v8_capture *capture = (void *)capture_area();
    if (!request || !capture)
        return 0;
    capture->count = 0;
    capture->chunk = request->registers.at[REGISTER_SP] & -(__u64)V8_CHUNK_BYTES;
#pragma nounroll
    for (int i = 0; i <= V8_CAPTURED_STACK_BYTES / V8_CHUNK_BYTES; i++) {
        if (!v8_capture_chunk())
            break;
    }
    return capture->count * sizeof(struct v8_record);
}
