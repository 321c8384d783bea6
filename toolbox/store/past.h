/* The containers of a recording as they were at one moment, each with a window that ends there. */
#pragma once

#include "container/target.h"
#include "store/recorded.h"
#include "store/recording.h"

/* As a window's length: the time between two samples. */
#define SHORTEST_PAST_WINDOW 1

struct past_run {
    struct recorded_name name;
    struct recorded run; /* its latest record */
    uint64_t seen_usec;  /* when that was written */
    /* If it exited in the window, this ends with its last figures. It is empty if it was down. */
    struct window window;
    struct sample last_live; /* only then */
    bool has_ended;
    struct target target; /* of the kind TARGET_RECORDED; it borrows all from the above */

    uint64_t sampled_usec;
};

/* A zeroed one is empty. */
struct past {
    const struct recording *recording;
    uint64_t time_usec; /* of the last round up to the moment that was asked for */
    uint64_t interval_usec;
    char *cgroup_layout;
    VEC_OF(struct past_run *); /* one for each container, in order of name */
};

#define AUTO_PAST AUTO(past_free)

/*
 * With a target as the user typed it, that one container, which may have exited up to a day before.
 * With NULL, all that ran or were failing. A length of 0 gives one sample; any other is rounded to
 * whole intervals. Replaces what `past` held, unless it fails. It gives -ENODATA for a moment that
 * was not recorded.
 */
int past_load(const struct recording *recording, const char *target_spec, uint64_t at_usec,
              uint64_t length_usec, struct past *past, struct error *err);
void past_free(struct past *past);

/* The time of the nearest round after or before a moment, across any gap; 0 if there is none. */
uint64_t past_next_round(const struct recording *recording, uint64_t usec, bool goes_back);

/* Adds an incident for each container. store/hindsight.h can add the time before it. */
void past_take_incidents(const struct past *past, struct incident_list *incidents);

/* Fills in a zeroed incident's identity and health from one record. */
void recorded_describe(const struct recorded_name *name, const struct recorded *run,
                       const char *cgroup_layout, struct incident *incident);
/* Adds the kinds of evidence that every bundle must have, each with the reason why it is empty. */
void recorded_mark_missing(struct incident *incident);
