/* What the engine shares with the functions that rules call. */
#pragma once

#include "diagnose/rule.h"
#include "evidence/processes.h"

/* Shallow copies in order of PID, made on first use. */
struct process_index {
    VEC_OF(struct process_facts);
};
