/* The frames of a span of a recording, in the order in which they were written. */
#pragma once

#include "container/match.h"
#include "store/frame_reader.h"
#include "store/recording.h"

/* A zeroed one is closed. It must not be moved while it is open. */
struct replay {
    struct frame_reader frame; /* set what it wants before replay_next() */
    const struct recording *recording;
    uint64_t since_usec, until_usec;
    size_t next_file;
    struct buffer contents;
    struct wire rest;
    struct error problem; /* the first file that could not be read; its status is 0 if none */
    struct query query;
    char *clue;
};

#define AUTO_REPLAY AUTO(replay_close)

void replay_open(struct replay *replay, const struct recording *recording, uint64_t since_usec,
                 uint64_t until_usec);
/* Each run and event that the target may mean. The text must outlive the replay. */
void replay_want_target(struct replay *replay, const char *target_spec);
void replay_want_containers(struct replay *replay);
void replay_want_host(struct replay *replay);
/* The name must outlive the replay. */
void replay_want_same(struct replay *replay, const struct recorded_name *name);

bool replay_next(struct replay *replay);
void replay_close(struct replay *replay);

/* How long after a round the next one counts as missing. */
static inline uint64_t round_patience_usec(uint64_t interval_usec)
{
    return interval_usec + MAX(interval_usec / 2, USEC_PER_SEC);
}

/* The times of the last round up to a moment, and of the first after it; 0 where there is none. */
struct nearest_rounds {
    uint64_t before, after;
};

struct nearest_rounds replay_find_nearest(const struct recording *recording, uint64_t usec);

/* Fails with the reason why this replay found nothing, and with what the recording does cover. */
int replay_fail_uncovered(const struct replay *replay, uint64_t since_usec, uint64_t until_usec,
                          struct error *err);

struct candidate_name {
    const struct recorded_name *name;
    bool is_up; /* it ran, or was failing, at the time in question */
};

/* The containers that a name may mean. */
struct candidate_names {
    VEC_OF(struct candidate_name);
};

/* Chooses as for live containers, and frees the list. NULL with no error if it is empty. */
int candidates_choose(struct candidate_names *candidates, const char *target_spec,
                      const struct recorded_name **chosen, struct error *err);

/* "2026-01-31 03:12:05", in local time, which --at takes. */
struct short_text format_moment(uint64_t usec);
