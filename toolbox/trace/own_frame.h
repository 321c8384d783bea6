/* Which frame of a stack is the program's own, as opposed to its runtime's and its libc's. */
#pragma once

#include "unwind/unwinder.h"

/*
 * The innermost such frame, or else the innermost of its runtime or libraries. NULL for a stack
 * that is NULL or empty.
 */
const struct frame *stack_own_frame(const struct stack *stack);
/* Whether it is in its language's runtime or standard library. */
bool frame_is_library(const struct frame *frame);
