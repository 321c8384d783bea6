/* The local times and the events' marks that go along a chart. Times are since the epoch. */
#pragma once

#include "base/units.h"
#include "diagnose/finding.h"
#include "store/recorded.h"

struct tick {
    uint64_t time_usec;
    struct short_text label;
};

struct ticks {
    VEC_OF(struct tick);
};

/* At round local times, and at least the span divided by `most` apart. */
void ticks_choose(uint64_t since_usec, uint64_t until_usec, size_t most, struct ticks *ticks);

/* "2026-01-31 12:00:05" */
struct short_text format_local(uint64_t time_usec);
/* "UTC", or "UTC+05:30" */
struct short_text format_zone(uint64_t time_usec);
/* "12:00:05", with "01-31 " before it unless the whole span is in one day. */
struct short_text format_within(uint64_t since_usec, uint64_t until_usec, uint64_t time_usec);

struct event_mark {
    char letter;
    enum severity severity;
    size_t rank; /* of events in one place, the lowest is shown */
};

struct event_mark event_mark_of(const struct recorded_event *event);
/* The event to mark in each of the columns, or NULL. The caller frees the array. */
const struct recorded_event **events_by_column(const struct recorded_events *events,
                                               uint64_t since_usec, uint64_t until_usec,
                                               size_t columns);
