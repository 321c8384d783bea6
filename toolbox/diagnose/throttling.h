/* What a quota's counters mean, in words. */
#pragma once

#include "base/buffer.h"
#include "base/units.h"
#include "kernel/resources/cpu.h"

/* "50ms/100ms" */
struct short_text format_quota(struct cpu_quota quota);
/* A share from 0 to 100, never rounded to 0% or 100% unless it is that. */
struct short_text format_share(double pct);

/*
 * Adds a sentence, with no full stop, on a quota that throttled. `used_cores` is the average use of
 * the cgroup that has the quota, or NAN; `ancestor` names that cgroup unless it is the target's.
 */
void throttling_describe(struct buffer *out, struct cpu_quota quota,
                         struct cpu_throttling throttling, double used_cores, const char *ancestor);
