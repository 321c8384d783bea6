/* Puts a thread's Python frames in place of the interpreter's C frames. */
#pragma once

#include "unwind/walk.h"

/* Whose code a native frame is. */
enum python_role {
    PYTHON_ROLE_OTHER,
    PYTHON_ROLE_C_LIBRARY,
    PYTHON_ROLE_INTERPRETER,
    PYTHON_ROLE_LOOP, /* _PyEval_EvalFrameDefault, where that can be told */
};

struct python_frame {
    struct frame frame;
    /* For the outermost frame that a call of the loop runs: an address in that call's C frame. */
    uint64_t entry;
    size_t place; /* for python_merge(): the native frame that it goes in front of */
};

struct python_stack {
    VEC_OF(struct python_frame); /* innermost first */
    bool is_whole;
    bool has_entries; /* without them, each call of the loop runs one frame */
    bool is_embedded; /* the program is not `python`, so what calls the interpreter matters */
};

/* `roles` has one for each of the walk's frames. */
void python_merge(struct walk *walk, const enum python_role *roles, struct python_stack *stack);
