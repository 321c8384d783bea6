/* Long sentences, wrapped for a terminal. A pipe gets each on one line, which suits grep. */
#pragma once

#include "output/output.h"

/*
 * Writes the text and ends the line. The cursor is at `column`, and further lines start at
 * `margin`. A word that is longer than a line is not broken.
 */
void output_sentence(struct output *out, size_t column, size_t margin, const char *format, ...)
    PRINTF_LIKE(4, 5);
