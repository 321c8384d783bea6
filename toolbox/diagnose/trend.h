/* Whether a figure grows steadily, and how long it will take to reach a limit. */
#pragma once

#include "diagnose/rule.h"
#include "evidence/courses.h"

#define TREND_MIN_USEC (900 * USEC_PER_MSEC)

/* With less time left than these, steady growth is a warning, or critical. */
#define RUNS_OUT_SOON_USEC (300 * USEC_PER_SEC)
#define RUNS_OUT_NOW_USEC (60 * USEC_PER_SEC)

struct trend {
    bool is_known;  /* there were enough readings, over enough time */
    bool is_steady; /* it rose by the least amount, did not fall back, and had not stopped */
    double rate;    /* for each second */
    struct figure first, last;
    uint64_t span_usec;
    bool has_fallen_before; /* the recording shows that it was about as high before the span */
    bool is_recorded;       /* it reaches back beyond the window */
};

struct trend trend_of(const struct course *course, uint64_t least_rise);
/*
 * For one of the container's own COURSE_ figures: the longest steady trend that the recording shows
 * up to now, or else that of the window.
 */
struct trend longest_trend(const struct inquiry *inquiry, const char *of, uint64_t least_rise);
/* What one of those figures rose by over the trend's span. */
uint64_t rise_during(const struct inquiry *inquiry, const struct trend *trend, const char *of);
/* How soon running out is a warning. A trend that has held for long can be trusted further. */
uint64_t trend_reach_usec(const struct trend *trend);
/* The shortest in which it rises by that amount: "a second", "a minute" or "an hour". */
struct rate_unit {
    const char *name;
    double seconds;
};

struct rate_unit rate_unit_of(const struct trend *trend, double least_amount);
/* Marks the rule unchecked, and returns false, if these are too few for a trend. */
bool can_see_trend(const struct inquiry *inquiry, struct figure readings);

/* In microseconds; INFINITY if the room is unlimited or unknown. */
double trend_time_left(const struct trend *trend, struct figure room);
/* `info` where there is more time than `soon_usec`. */
enum severity severity_of_time_left(double left_usec, uint64_t soon_usec);
/* Whether it has only just started, and uses a small part of the limit. */
bool has_room_to_warm_up(const struct inquiry *inquiry, struct figure used, struct figure limit);
/* The same, with time to look again. Heaps, caches and pools fill at first just as a leak does. */
bool may_be_warming_up(const struct inquiry *inquiry, struct figure used, struct figure limit,
                       double left_usec);
#define WARMING_UP "it has only just started, and may still be warming up"

/* "40 seconds", "3 minutes": an estimate does not deserve more digits. */
struct short_text format_estimate(double usec);
/* "12" or "0.5" */
struct short_text format_rate(double rate);
