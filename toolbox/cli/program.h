#pragma once

#include "cli/applet.h"

/* Works out the applet and the target from the whole command line, and returns the exit status. */
int program_main(const struct applet_set *applets, char **argv);
