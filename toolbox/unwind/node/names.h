/* The names and scripts of JavaScript functions, kept by address and stamp, so none goes stale. */
#pragma once

#include "unwind/node/function.h"

struct v8_name {
    uint64_t shared;
    uint32_t stamp;
    const char *function; /* NULL for a builtin that has no name */
    const char *file;     /* NULL for a builtin, or for code from eval() */
};

struct v8_names {
    struct v8_name *slots;
};

/* NULL if it cannot be read, or is no longer the function that had this stamp. */
const struct v8_name *v8_find_name(struct v8_names *names, struct space *space,
                                   const struct v8_layout *layout, uint64_t shared, uint32_t stamp);
void v8_names_free(struct v8_names *names);
