#pragma once

#include "container/target.h"

/*
 * Opens every cgroup whose limits bind the whole target: its own, then its ancestors, and last any
 * descendants that hold all of its processes (crun puts the limits on such a child). Usage is read
 * from the first. This is the chain that kernel/resources/ takes.
 */
int target_open_levels(const struct target *target, enum cgroup_controller controller,
                       struct cgroup_chain *chain, struct error *err);
