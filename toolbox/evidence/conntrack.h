/* The connection-tracking tables of its network namespace and of the host's. */
#pragma once

#include "evidence/evidence.h"

/* clang-format off */
#define CONNTRACK_FIELDS(F) \
    F(FLAG, tracks_connections) \
    F(GAUGE, conntrack_count) \
    F(GAUGE, conntrack_max) \
    F(GAUGE, host_conntrack_count) \
    F(PROBLEM, host_conntrack_problem, .is_optional = true)
DEFINE_STRUCT(conntrack_evidence, CONNTRACK_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_conntrack;
