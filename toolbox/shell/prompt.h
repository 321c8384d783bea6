/* Reading lines from a terminal. */
#pragma once

#include <termios.h>

#include "shell/state.h"

enum read_outcome {
    READ_LINE,
    READ_CANCELLED, /* by Ctrl-C */
    READ_END,
};

/* readline allows one for the process. */
struct prompt {
    struct shell *shell;
    int history_fd;
    struct termios modes;
};

/* Also prints the banner. */
void prompt_open(struct prompt *prompt, struct shell *shell);
void prompt_close(struct prompt *prompt);
/* Adds the line and its newline to the text. If that is not empty, it asks for a continuation. */
enum read_outcome prompt_read(struct prompt *prompt, struct buffer *text);
