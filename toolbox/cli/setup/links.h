/* `cgdbg --install DIR`: the links through which the binary is one applet. */
#pragma once

#include "cli/applet.h"

/* Replaces nothing: it makes the other links, then fails naming what was in the way. */
int links_install(const struct applet_set *applets, const char *folder, struct error *err);
