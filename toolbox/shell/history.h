/* The lines typed, in readline's list and in ~/.cgdbg_history on the host. */
#pragma once

enum {
    HISTORY_LINES_MAX = 5000
};

/* Loads the file and returns its descriptor, or a negative number if none is kept. */
int history_open(void);
/* Leaves out a line that is empty, starts with a space or repeats the last. */
void history_remember(int fd, const char *line);
