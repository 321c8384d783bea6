/* Its processes, and their threads in state D. Command lines are read only after the window. */
#pragma once

#include "evidence/evidence.h"

/* clang-format off */
#define PROCESS_FIELDS(F) \
    F(GAUGE, pid) \
    F(GAUGE, ppid) \
    F(GAUGE, host_pid) \
    F(GAUGE, start_ticks, .is_incidental = true) \
    F(TEXT, state) \
    F(TEXT, comm) \
    F(TEXT, command) \
    F(GAUGE, threads) \
    F(GAUGE, rss_bytes) \
    F(GAUGE, peak_rss_bytes, .is_incidental = true) \
    F(COUNTER, cpu_usec) \
    F(GAUGE, open_files) \
    F(LIMIT, open_files_limit)
DEFINE_STRUCT(process_facts, PROCESS_FIELDS)

#define BLOCKED_FIELDS(F) \
    F(GAUGE, pid) \
    F(GAUGE, tid) \
    F(TEXT, comm) \
    F(TEXT, wchan) \
    F(COUNTER, cpu_usec)
DEFINE_STRUCT(blocked_facts, BLOCKED_FIELDS)

#define PROCESSES_FIELDS(F) \
    F(PROBLEM, processes_problem) \
    F(LIST, processes, process_facts, .named_by = "pid") /* in order of host PID */ \
    F(LIST, blocked, blocked_facts, .counted_by = "wchan")
DEFINE_STRUCT(processes_evidence, PROCESSES_FIELDS)
/* clang-format on */

extern const struct evidence_kind evidence_processes;

/* The same process, and not just the same number, in another list; NULL if it is not there. */
const struct process_facts *processes_find_same(const struct processes_evidence *evidence,
                                                const struct process_facts *process);
