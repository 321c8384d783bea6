/* --help, written from the descriptors. */
#pragma once

#include "cli/applet.h"

void help_for_applet(struct output *out, const struct applet *applet);
/* Every applet with its summary, under the groups' headings. */
void help_list_applets(struct output *out, const struct applet_set *applets);
/* `options` are those that only come before the target. */
void help_for_program(struct output *out, const struct applet_set *applets,
                      const struct option_spec *options);
