/* The records of stacks.bpf.c, and the probe that sends them. */
#pragma once

#include "trace/probe.h"
#include "trace/probes/stacks/stack_event.h"
#include "unwind/unwinder.h"

/* A probe for settings of type struct stack_settings. The caller adds how it takes the records. */
struct probe stack_probe(const struct stack_settings *settings);

/* These take any record but a STACK_WEIGHT, and point into it. */
const uint64_t *record_kernel_frames(const struct stack_record *record, size_t *depth);
struct snapshot record_snapshot(const struct stack_record *record);
struct job_head record_job(const struct stack_record *record, unsigned flags);

/* Has the later samples of that process carry what its language needs. */
void stack_probe_plan(const struct probe_run *run, const struct image_id *image,
                      const struct capture_plan *plan);
