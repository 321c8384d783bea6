/* Which of busybox's tools mean something in the view, and what takes the place of the others. */
#pragma once

#include "cli/applet.h"

enum tool_kind {
    TOOL_READS,       /* it may also write, as `sed -i` and `tar -x` do */
    TOOL_WRITES,      /* it is of no use on read-only files */
    TOOL_DRAWS,       /* it takes the keyboard and the screen */
    TOOL_FOR_SCRIPTS, /* only sh offers it */
    TOOL_KINDS,
    NOT_A_TOOL = TOOL_KINDS,
};

enum tool_kind tool_kind_of(const char *name);
void tools_list(enum tool_kind kind, struct string_list *names);

/* The script that ash reads first. */
void tools_write_profile(const struct applet_set *applets, struct buffer *profile);
