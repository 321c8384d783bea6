/* The lines above the table of one sample, on the screen and in printed output. */
#pragma once

#include "applets/limits/top/ranking.h"

/* Cuts the line at the terminal's width, since a wrapped one would push the heading away. */
void frame_print_line(struct output *out, enum style style, const char *format, ...)
    PRINTF_LIKE(3, 4);
void frame_print_heading(const struct view *view, const struct ranking *ranking, const char *more);
/* Below LEVEL_CONTAINERS: the container's own row. Returns how many lines it took. */
size_t frame_print_container(const struct view *view);
