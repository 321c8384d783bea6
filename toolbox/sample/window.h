/*
 * Two samples of one run of a container, and what moved between them. Everything that shows or
 * judges usage reads a window, and does not know where the samples came from.
 */
#pragma once

#include "sample/sample.h"

/* A zeroed one is empty. With one sample only, `before` is empty, and so no counter has moved. */
struct window {
    struct sample before, after;
    struct sample moved; /* each counter as its difference, and all else as in `after` */
};

/* Takes over the sample as `after`. The one that was there becomes `before`. */
void window_advance(struct window *window, struct sample *sample);
/* For a window whose two samples were filled in some other way. */
void window_subtract(struct window *window);
void window_free(struct window *window);

static inline bool window_has_length(const struct window *window)
{
    return figure_is_known(window->moved.monotonic_usec);
}

/* 0 if it has no length. */
static inline uint64_t window_usec(const struct window *window)
{
    return window->moved.monotonic_usec.value;
}

/* The first sentence on what could not be read at either end, or NULL. */
const char *window_problem(const struct window *window);

/* These take a figure of window->moved, and give NAN if it is unknown. */
double window_rate(const struct window *window, struct figure moved); /* for each second */
double window_share(const struct window *window, struct figure usec); /* 1 is all of the time */
/* From 0 to 100, for a pressure counter. */
double window_stall_pct(const struct window *window, struct figure usec);
