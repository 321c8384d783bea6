/* The host files that redirections name. */
#pragma once

#include "shell/lexer.h"

/*
 * Opens /dev/null, or a regular file beneath the working directory, which the shell never changes.
 * No link is followed. Returns the descriptor or a negative errno.
 */
int redirect_open(const char *path, enum redirect_mode mode, struct error *err);
