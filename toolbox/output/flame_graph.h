/*
 * A flame graph as one SVG document, which refers to nothing outside itself. Its only script is
 * flame_graph.js, unchanged, which adds zoom and search.
 */
#pragma once

#include "base/buffer.h"

struct flame_stack {
    const char **frames; /* the root first; not yet escaped */
    size_t depth;
    size_t user_start, kernel_start; /* frames before user_start name the process */
    uint64_t weight;
};

/* What a weight counts. */
enum flame_unit {
    FLAME_SAMPLES,
    FLAME_USEC_OFF_CPU,
    FLAME_PAGE_FAULTS,
};

struct flame_graph {
    const char *title;
    enum flame_unit unit;
    struct flame_stack *stacks;
    size_t count;
    const char *nonce; /* makes it an element of a page from output/html.h, which has this nonce */
};

/* Sorts the stacks by their frames. */
void flame_graph_sort(struct flame_graph *graph);
/* The stacks must be sorted. */
void flame_graph_render(const struct flame_graph *graph, struct buffer *svg);
