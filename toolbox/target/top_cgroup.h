#pragma once

#include "kernel/cgroup_layout.h"
#include "target/container.h"

/*
 * Turns the cgroups of a container's first process into the container's own. That process can sit
 * below the top (systemd moves it to init.scope), and can sit in a cgroup that was never made for
 * the container (rootless, without delegation); such a path becomes NULL.
 */
void top_cgroups_find(const struct cgroup_layout *layout, const struct container *container,
                      struct cgroup_paths *paths);
