/* How one container, or the node, fared over a span of the recording. */
#pragma once

#include "store/recorded.h"
#include "store/recording.h"

/* One window. A figure that is unknown is NAN, and a limit that is not set is INFINITY. */
struct history_point {
    uint64_t time_usec;   /* its end, since the epoch */
    uint64_t length_usec; /* 0 for the first sample of a run or after a gap, which has no rates */
    double cpu_pct, quota_cores;
    double throttled_pct; /* 0 if no period had work */
    double working_set_bytes, limit_bytes, pids;
    double read_bytes_per_sec, write_bytes_per_sec;
    double received_bytes_per_sec, sent_bytes_per_sec;
    double cpu_pressure_pct, memory_pressure_pct, io_pressure_pct;
};

/* A zeroed one is empty. */
struct history {
    struct recorded_name of;
    uint64_t since_usec, until_usec; /* as asked for */
    uint64_t interval_usec;
    struct {
        VEC_OF(struct history_point);
    } points; /* of all its runs, in the order recorded */
    /* In the same order. Each time when nothing was recorded is a gap, also at the two ends. */
    struct recorded_events events;
};

struct history_point history_point_of(const struct window *window, uint64_t time_usec);

/*
 * With a target as the user typed it, that container's points and events. With NULL, the host's
 * points and every event. STATUS_CANNOT_MEASURE if nothing of the span was recorded, and
 * STATUS_NO_TARGET unless exactly one container of that span has the name.
 */
int history_load(const struct recording *recording, const char *target_spec, uint64_t since_usec,
                 uint64_t until_usec, struct history *history, struct error *err);
void history_free(struct history *history);
