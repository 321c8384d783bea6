/* The parts of the window's two samples, each of which a rule can need by itself. */
#pragma once

#include "evidence/evidence.h"

extern const struct evidence_kind evidence_throttling;
extern const struct evidence_kind evidence_memory;
/* From its cgroup while it runs, and from its runtime's record afterwards. */
extern const struct evidence_kind evidence_oom_kills;
extern const struct evidence_kind evidence_oom_state;
extern const struct evidence_kind evidence_io;
extern const struct evidence_kind evidence_pids;
extern const struct evidence_kind evidence_tcp_counters;
