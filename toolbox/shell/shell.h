#pragma once

#include "cli/applet.h"

/* Runs `text`, or with NULL the lines of stdin, on the call's target. Returns the last status. */
int shell_main(struct invocation *call, const char *text, bool may_write);
