/* How full its filesystems are. They are measured only after the window. */
#pragma once

#include "evidence/evidence.h"

/* clang-format off */
#define MOUNT_FIELDS(F) \
    F(TEXT, point) \
    F(TEXT, type) \
    F(PROBLEM, problem) \
    F(GAUGE, device) \
    F(FLAG, is_read_only) \
    F(GAUGE, size_bytes) \
    F(GAUGE, used_bytes) \
    F(GAUGE, available_bytes) \
    F(GAUGE, inodes) \
    F(GAUGE, inodes_available)
DEFINE_STRUCT(mount_facts, MOUNT_FIELDS)

#define MOUNTS_FIELDS(F) \
    F(PROBLEM, mounts_problem) \
    F(LIST, mounts, mount_facts, .named_by = "point")
DEFINE_STRUCT(mounts_evidence, MOUNTS_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_mounts;
