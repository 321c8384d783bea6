#pragma once

#include "kernel/cgroup_layout.h"
#include "kernel/host.h"
#include "runtime/container.h"

/*
 * Turns the cgroups of a container's first process into the container's own. That process can sit
 * below the top (systemd moves it to init.scope), and can sit in a cgroup that was never made for
 * the container (rootless, without delegation); such a path becomes NULL.
 */
void top_cgroups_find(const struct cgroup_layout *layout, const struct container *container,
                      struct cgroup_paths *paths);

/* Sets host_pid and start_ticks to those of the oldest process in a cgroup and its descendants. */
void cgroup_find_oldest(const struct host *host, const struct cgroup_mount *mount, const char *path,
                        struct container *container);
