/* The incidents that an applet is asked about: live, recorded, or saved when a container died. */
#pragma once

#include "cli/past.h"
#include "evidence/observe.h"

/*
 * As incidents_observe(), with what the recording adds for the rules of `why`. With --at, the
 * observation gives only the window's length.
 */
int incidents_take(struct invocation *call, const struct observation *observation,
                   struct incident_list *incidents, struct error *err);

/* 3 s, or with --at the time between two samples. */
static inline uint64_t default_window_usec(const struct invocation *call)
{
    return call->replayed ? SHORTEST_PAST_WINDOW : OBSERVED_BY_DEFAULT_USEC;
}
