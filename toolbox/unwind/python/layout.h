/* Where one CPython process keeps its frames. It is the capture plan, so both compilers read it. */
#pragma once

#include "unwind/thread_state.h"

enum {
    PYTHON_FIELDS_MAX_BYTES = 256, /* of the start of a frame or a code object */
};

/* How the C library finds a thread's PyThreadState from the thread pointer. */
enum python_slot_kind {
    PYTHON_SLOT_UNKNOWN,
    PYTHON_SLOT_DIRECT,   /* it is at `slot`, as in glibc */
    PYTHON_SLOT_INDIRECT, /* it is at `slot` in the array that `slot_array` points at, as in musl */
};

/* The members that are not explained are offsets in bytes. */
struct python_layout {
    __u64 first_interpreter; /* the address of the pointer to it */
    __u64 code_type;         /* the address of PyCode_Type */
    __u32 minor;             /* 11 for Python 3.11 */

    __u32 slot_kind; /* an enum python_slot_kind */
    __u32 slot_array, slot;

    __u32 interpreter_next, interpreter_threads;
    __u32 thread_next, thread_id;
    __u32 thread_frame;  /* not in 3.11 and 3.12, where the cframe has it */
    __u32 thread_cframe; /* from 3.10 to 3.12 */
    __u32 cframe_previous, cframe_frame;

    __u32 frame_bytes; /* enough to hold the next four */
    __u32 frame_previous, frame_code, frame_instruction;
    __u32 frame_entry_mark; /* `is_entry` in 3.11, and `owner` after it */

    __u32 code_bytes; /* enough to hold the next four */
    __u32 code_name, code_file, code_lines, code_first_line;
    __u32 code_bytecode; /* from 3.11 */

    __u32 ascii_characters, wide_characters; /* in a string */
};

_Static_assert(sizeof(struct python_layout) <= CAPTURE_PLAN_WORDS * sizeof(__u64), "it is a plan");

/* Values of `instruction` for the records that are not frames. */
enum {
    /*
     * One call of the interpreter's loop runs all the frames since the last such record. `address`
     * is in that call's C frame. Python 3.9 has none.
     */
    PYTHON_RECORD_ENTRY = -2,
    PYTHON_RECORD_END = -3, /* a list that lacks it was too long */
};

/* A capture is an array of these, innermost first. */
struct python_record {
    __u64 address;     /* of the code object */
    __u32 stamp;       /* see python_stamp_code() */
    __s32 instruction; /* an offset in the bytecode, or -1 before the first */
};
