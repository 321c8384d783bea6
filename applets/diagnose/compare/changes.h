/* What differs between two bundles. */
#pragma once

#include "evidence/incident.h"
#include "output/value.h"

struct change {
    char *path;                /* such as memory.anon_bytes or processes[7].threads */
    const struct field *field; /* NULL for a finding; a list's, for the number of like items */
    struct value sides[2];     /* texts are borrowed from the bundles */
};

struct changes {
    VEC_OF(struct change);
};

/*
 * Findings come first, and the rest in order of path. With `labels_cgroups` a cgroup is named as in
 * other text, so that the limits of two containers meet in one row.
 */
void changes_find(const struct incident *a, const struct incident *b, bool labels_cgroups,
                  struct changes *changes);
void changes_free(struct changes *changes);
