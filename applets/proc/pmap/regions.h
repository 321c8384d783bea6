/* Every mapping of a process, from /proc/PID/maps or smaps. */
#pragma once

#include "base/figure.h"
#include "base/vec.h"

struct region {
    uint64_t start, end, offset;
    unsigned major, minor;
    char permissions[5]; /* as the kernel writes them: "rw-p" */
    const char *name;    /* in the parsed text; empty if it has none */
    /* Only smaps has these. */
    struct figure rss_bytes, dirty_bytes, swap_bytes;
};

struct region_list {
    VEC_OF(struct region);
};

/* Cuts the text in place. */
void regions_parse(char *text, struct region_list *regions);
void region_list_free(struct region_list *regions);
