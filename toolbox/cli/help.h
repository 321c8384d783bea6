/* --help, written from the descriptors. */
#pragma once

#include "cli/applet.h"

void help_for_applet(struct output *out, const struct applet *applet);
/* Every applet with its summary, under the groups' headings. */
void help_list_applets(struct output *out, const struct applet_set *applets);
/* `options` are those that only come before the target. */
void help_for_program(struct output *out, const struct applet_set *applets,
                      const struct option_spec *options);

/* What --help shares with the manual page. */
struct sorted_applets {
    VEC_OF(const struct applet *);
};

extern const char help_introduction[];
/* Indexed by exit status; ends with NULL. */
extern const char *const help_statuses[];
const char *help_group_heading(enum applet_group group);
/* By group, then by name. */
void help_sort_applets(const struct applet_set *applets, struct sorted_applets *sorted);
/* Adds "-o, --output FILE", with spaces in place of a missing letter. */
void help_spell_option(const struct option_spec *spec, struct buffer *term);
