/* `cgdbg --complete WORD...`, which the completion scripts of bash and zsh call. */
#pragma once

#include "cli/applet.h"

/*
 * Prints what the last word could become, one a line, and returns the exit status. The words follow
 * "cgdbg" and end with NULL. `options` are those that only come before the applet.
 */
int completion_print(const struct applet_set *applets, const struct option_spec *options,
                     char *const *words);
