/*
 * From a frame's function to what identifies its source. BPF runs this for a sample, and the
 * sandbox for a dump. The two must agree on each stamp, so they share the code.
 */
#pragma once

#include "unwind/thread_state.h"

#ifdef __bpf__
struct space;
#define V8_INLINE static __always_inline
#else
#include "unwind/space.h"
#define V8_INLINE static inline
#endif

/* These are the same in each release that is supported. */
enum {
    V8_HEAP_TAG = 1, /* is added to each pointer. A word without it is a small integer. */
    V8_MAP_TYPE = 12,
    V8_SCRIPT_ID = 64,
    V8_FRAME_CONTEXT = -8, /* from the frame pointer. A stub has its frame's type there. */
    V8_FRAME_FUNCTION = -16,
    V8_NO_TYPE = -1,
};

/* It is the capture plan. The members that are not types are offsets in bytes. */
struct v8_layout {
    __s32 function_shared;
    __s32 shared_name, shared_script, shared_number;
    __s32 scope_variables;
    __s32 shared_type, scope_type, script_type;
    __s32 regexp_frame_type, wasm_frame_type; /* 0 if the release has none */
};

/* A capture is an array of these, in the order of the stack. */
struct v8_record {
    __u64 shared; /* the function's SharedFunctionInfo */
    __u32 stamp;
    __u32 frame; /* how far its frame pointer is above the sample's stack pointer */
};

enum {
    V8_RECORDS_MAX = 1536, /* more than a stack holds, since some are of calls that have returned */
    V8_CAPTURED_STACK_BYTES = 65536, /* as much as a sample copies */
};

V8_INLINE bool v8_is_object(__u64 word)
{
    return (word & 3) == V8_HEAP_TAG;
}

/* False if it is no object, or cannot be read. */
V8_INLINE bool v8_read(struct space *space, __u64 object, __s64 offset, void *bytes, __u64 size)
{
    __u64 address = object - V8_HEAP_TAG + offset;
#ifdef __bpf__
    return v8_is_object(object) && bpf_probe_read_user(bytes, size, (void *)address) == 0;
#else
    return v8_is_object(object) && space_read(space, address, bytes, size);
#endif
}

V8_INLINE __u64 v8_field(struct space *space, __u64 object, __s64 offset)
{
    __u64 word = 0;
    return v8_read(space, object, offset, &word, sizeof(word)) ? word : 0;
}

V8_INLINE int v8_type(struct space *space, __u64 object)
{
    __u16 type = 0;
    return v8_read(space, v8_field(space, object, 0), V8_MAP_TYPE, &type, sizeof(type))
               ? type
               : V8_NO_TYPE;
}

/*
 * A hash of the script's number and the function's number in it, or 0 if this is no
 * SharedFunctionInfo. It shows whether the collector has since put another one at the address.
 */
V8_INLINE __u32 v8_stamp(struct space *space, const struct v8_layout *layout, __u64 shared)
{
    __u32 number = 0;
    if (v8_type(space, shared) != layout->shared_type ||
        !v8_read(space, shared, layout->shared_number, &number, sizeof(number)))
        return 0;
    __u64 script = v8_field(space, shared, layout->shared_script);
    if (v8_type(space, script) == layout->script_type)
        script = v8_field(space, script, V8_SCRIPT_ID);
    return (script ^ number) * 0x9e3779b97f4a7c15 >> 32 | 1;
}
