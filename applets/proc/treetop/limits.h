/* When `treetop` samples, and which of its limits a sample has passed. */
#pragma once

#include "cli/applet.h"
#include "collect/proc/tree.h"

/* 0 for a limit that is not set. */
struct tree_limits {
    uint64_t memory_bytes;
    double cpu_pct;
    uint64_t process_age_usec;
    uint64_t watch_usec;

    /* CPU use is judged over several samples where one is too short for the kernel's clock. */
    double cpu_used_usec;
    uint64_t cpu_span_usec;
};

/* Shorter than this, the timer tick that CPU time advances by would be over 5% of the reading. */
#define CPU_JUDGED_OVER_USEC UINT64_C(200000)

static inline bool tree_has_limits(const struct tree_limits *limits)
{
    return limits->memory_bytes || limits->cpu_pct > 0 || limits->process_age_usec ||
           limits->watch_usec;
}

/*
 * Returns the name of the limit that was passed ("memory", "cpu", "time" or "gradual") and adds
 * words on by how much; or NULL. Call it once for each sample.
 */
const char *tree_limits_judge(struct tree_limits *limits, const struct process_tree *tree,
                              uint64_t interval_usec, uint64_t watched_usec, struct buffer *reason);

struct schedule_step {
    uint64_t from_usec;
    uint64_t delay_usec;
};

struct schedule {
    VEC_OF(struct schedule_step);
};

/* "SECONDS:MS,...", in rising order of SECONDS. Returns 0 or -EINVAL. */
int schedule_parse(const char *text, struct schedule *schedule);
uint64_t schedule_delay(const struct schedule *schedule, uint64_t watched_usec);
void schedule_free(struct schedule *schedule);

/* As parse_duration(), but a bare number is milliseconds. */
int parse_delay(const char *text, uint64_t *usec);
