/* How applets show a program's frames. */
#pragma once

#include "output/output.h"
#include "unwind/notes.h"

/* The key `frames`, and `is_cut` beside it. The stack may be NULL. */
void record_frames(struct output *out, const struct stack *stack);
/* The same as text: a line for each, and for each mark. */
void print_frames(struct output *out, const struct stack *stack);
/* On stderr. */
void print_unwind_notes(const struct unwind_notes *notes);
