/* Running one applet, for the command line and for the shell. */
#pragma once

#include "cli/applet.h"

struct command {
    const struct applet_set *applets;
    char *const *words; /* the applet's name, then its arguments; ends with NULL */
    struct settings settings;
    const char *target_spec; /* NULL for no target */
    bool is_linked;          /* it was started through a link with the applet's name */

    /* The shell has these already. Where they are NULL, they are opened as needed. */
    const struct host *host;
    struct target *target;
    const char *directory;
};

/*
 * Returns the exit status, having printed any error. It drops capabilities for good, so a caller
 * that has more to run must fork first.
 */
int command_run(const struct command *command);

/* Prints an error as the one line that ends a command, and returns its status. */
int report_failure(const struct error *err);
