/* A target's mounts, and how full they are. */
#pragma once

#include "container/root.h"

/* The mount that an absolute path with no links lies on, or NULL. */
const struct mount *mount_holding_path(const struct mount_table *table, const char *path);

struct mount_usage {
    const struct mount *mount;
    /* Why the figures are unknown: -ETIME if it hangs, -ESTALE if another mount covers it. */
    int problem;
    bool is_read_only;
    /* All 0 where the filesystem has no such thing. Available is what a non-root user can take. */
    struct figure size_bytes, used_bytes, available_bytes;
    struct figure inodes, inodes_used, inodes_available;
};

struct mount_usage_list {
    VEC_OF(struct mount_usage);
    struct mount_table table;
};

/*
 * Every mount in the kernel's order or, given points, those mounted at these, in their order. All
 * that hang cost one deadline together. Automounts are not triggered.
 */
int target_measure_mounts(const struct target *target, const struct string_list *points,
                          struct mount_usage_list *list, struct error *err);
void mount_usage_list_free(struct mount_usage_list *list);
