/* One frame of a program's stack. */
#pragma once

#include "base/macros.h"

enum {
    FRAMES_MAX = 1024,     /* in one stack, which is cut there */
    FRAME_TEXT_MAX = 1024, /* a longer name or path is cut */
};

/* What stands in a list of names for frames that are missing, and before those that are guessed. */
#define UNKNOWN_FRAME "[unknown]"
#define CUT_MARK "[truncated]"
#define GUESS_MARK "[guessed]"

struct frame {
    const char *function;
    const char *file;     /* the source file, or NULL */
    const char *language; /* the name of a struct language */
    /* For machine code from a file: its path, its build id or NULL, and the address in it. */
    const char *binary, *build_id;
    uint64_t address;
    uint32_t line;   /* 0 if it is not known */
    bool is_inlined; /* into the next frame */
    bool is_guessed; /* the step that led here had no table to follow */
    bool is_unnamed; /* `function` is only FILE+0xOFFSET or the like */
};
