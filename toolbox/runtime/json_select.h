/*
 * Cuts a JSON object down to a few members before jansson sees it. Most of a runtime's state is its
 * seccomp profile, and building a tree of that would cost more than the rest of a command.
 */
#pragma once

#include "base/buffer.h"

/* A list of these ends with a NULL key. Keys match as they are written, escapes and all. */
struct json_member {
    const char *key;
    const struct json_member *inner; /* which members to keep of an object; NULL for all */
};

/*
 * Replaces `selected` with the object's listed members, and stops reading once it has them all.
 * Fails if the text ends before that and before the object does. What it keeps is not checked.
 */
bool json_select(const char *text, const struct json_member *members, struct buffer *selected);
