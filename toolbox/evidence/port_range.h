/* The local ports that connect() may pick in its network namespace. */
#pragma once

#include "evidence/evidence.h"

/* clang-format off */
#define PORT_RANGE_FIELDS(F) \
    F(GAUGE, lowest_port) \
    F(GAUGE, highest_port) \
    F(GAUGE, time_wait_reuse)
DEFINE_STRUCT(port_range_evidence, PORT_RANGE_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_port_range;
