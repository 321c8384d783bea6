/*
 * The output of a program that shows a container's bytes, on its way to a terminal. What could set
 * the title or the clipboard, or make the terminal type an answer, is escaped as any other text is.
 */
#pragma once

#include "base/buffer.h"

/* A zeroed one passes no control but \n and \t. */
struct terminal_filter {
    /* Also pass what a line editor, less and vi draw with: colours, cursor moves and erasing. */
    bool allows_drawing;

    struct buffer held; /* the start of a character or a sequence */
    bool has_style;
    bool is_on_second_screen;
};

/* Adds to `safe` what may be written now. The bytes may be cut anywhere. */
void terminal_filter_add(struct terminal_filter *filter, const char *bytes, size_t length,
                         struct buffer *safe);
/* Adds what was held back, and what undoes a style or a second screen that was left on. */
void terminal_filter_end(struct terminal_filter *filter, struct buffer *safe);
