/* When each of a container's troubles began: its rules are run again, on the recorded windows. */
#pragma once

#include "diagnose/diagnosis.h"
#include "evidence/hindsight.h"
#include "store/replay.h"

struct trouble {
    uint64_t began_usec, last_usec; /* of the latest spell; 0 before the first */
    bool may_be_earlier;
    bool was_checked;      /* in the latest window */
    bool shows_in_samples; /* its warning of now rests on nothing that a recording lacks */
};

/* A zeroed one is empty. */
struct onset_search {
    struct rule_list rules;
    struct trouble *troubles; /* one for each rule */
    struct window window;
    struct figure host_pid;
    uint64_t seen_usec, interval_usec;
    bool follows_blank; /* nothing is known of the time before the next window */
};

/* For the rules that warn of this incident. */
void onset_search_open(struct onset_search *search, const struct incident *incident);
void onset_search_close(struct onset_search *search);

/* Takes each of the container's records, in order. */
void onset_search_add(struct onset_search *search, const struct frame_head *head,
                      const struct replayed_run *replayed);

/* Adds the onsets. It looks further back for a trouble that was there at `since_usec` already. */
void onset_search_finish(const struct onset_search *search, const struct recording *recording,
                         const struct recorded_name *name, uint64_t since_usec,
                         struct hindsight_evidence *hindsight);
