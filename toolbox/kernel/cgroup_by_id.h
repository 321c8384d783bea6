/* From the id that sock_diag and BPF report to a cgroup's path, without walking the hierarchy. */
#pragma once

#include "base/buffer.h"
#include "kernel/cgroup_layout.h"

/* Replaces `path` with the cgroup's place beneath the v2 mount. Needs CAP_DAC_READ_SEARCH. */
int cgroup_path_by_id(const struct cgroup_mount *unified, uint64_t id, struct buffer *path);
