/* The manual page, written from the descriptors. */
#pragma once

#include "cli/applet.h"

/* `options` are those that only come before the target. */
void manual_write(struct output *out, const struct applet_set *applets,
                  const struct option_spec *options);
