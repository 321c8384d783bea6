/* The ways in which profile and offcputime write their stacks. */
#pragma once

#include "applets/trace/common/stack_rows.h"
#include "cli/applet.h"

struct stack_layout {
    struct output *out;
    const struct stack_profile *profile;
    const struct stack_rows *rows;
    const char *container; /* NULL for every container */
    bool is_delimited;     /* between the kernel's frames and the program's */
    bool marks_kernel;     /* in folded lines */
    uint64_t started_usec; /* since the epoch */
    uint64_t elapsed_usec, lost;
};

void write_stacks_text(const struct stack_layout *layout);
void write_stacks_json(const struct stack_layout *layout);
void write_stacks_folded(const struct stack_layout *layout);
/* These add a file's bytes to the buffer. */
void render_stacks_svg(const struct stack_layout *layout, struct buffer *file);
int render_stacks_pprof(const struct stack_layout *layout, struct buffer *file);

/* The functions with the most weight, as a table or as the key `functions`. */
void write_top_functions(const struct stack_layout *layout);

/* The JSON key of a weight. */
const char *weight_key(enum flame_unit unit);
