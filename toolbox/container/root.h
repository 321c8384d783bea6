/*
 * A target's root directory and its mounts. A container's first process may have called chroot(),
 * as haproxy does. The container's root is then still that of its mount namespace, where
 * `docker exec` starts. For any other kind of target, it is that of the process.
 */
#pragma once

#include "container/target.h"

/* These two return a descriptor for kernel/inroot.h. */
int target_open_root(const struct target *target, struct error *err);
/* Where its first process finds its own libraries and settings. */
int target_open_process_root(const struct target *target, struct error *err);

/* Whether that is not the root of its mount namespace. If so, `path` leads from there to it. */
bool target_is_chrooted(const struct target *target, struct buffer *path);
/* The path to an open root from the root of its mount namespace: "/" unless it is a chroot. */
int root_read_path(int root_fd, struct buffer *path);

/*
 * With paths from target_open_root(). If its first process has another root, this needs
 * CAP_SYS_ADMIN and CAP_SYS_CHROOT.
 */
int target_read_mounts(const struct target *target, struct mount_table *table, struct error *err);
