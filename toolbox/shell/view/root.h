/* The view's mounts. Both steps run in its init, and can block on a mount that is stuck. */
#pragma once

#include "base/text.h"
#include "base/units.h"
#include "shell/view/plan.h"

/* Where the parts are put together, in init's own mount namespace. Every system has a /proc. */
#define SCRATCH "/proc"
#define NEW_ROOT SCRATCH "/root"
#define OWN_PROC SCRATCH "/proc"

/* The working directory is /proc/self/fd meanwhile, so no path is looked up a second time. */
static inline struct short_text path_of_fd(int fd)
{
    return short_text_of("%d", fd);
}

/* Makes the view this process's root. self_fd is its directory in the host's /proc. */
int view_enter_root(const struct view_plan *plan, int self_fd, struct error *err);

/*
 * Closes the kernel's filesystems beneath NEW_ROOT, and makes every other mount nosuid, nodev,
 * noexec and, unless it is to be writable, read-only. Fails unless mountinfo then confirms that.
 */
int view_seal_mounts(int root_fd, int self_fd, bool is_writable, struct error *err);
/* Mounts something over it that refuses every access. */
int view_close_path(int path_fd);
