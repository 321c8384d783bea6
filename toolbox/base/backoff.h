/* The jobs of workers that blocked lately, and how long each is left alone before the next try. */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

struct backoff_key {
    uint64_t subject, reader, item;
};

struct backoff {
    struct backoff_key key;
    uint64_t pause_usec, until_usec;
    pid_t worker;  /* the one that is still stuck in the job, or 0 */
    unsigned step; /* how many times the job had published a reply when it blocked */
};

/* NULL if the job may be tried now. */
const struct backoff *backoff_find(struct backoff_key key, uint64_t now_usec);
/* Starts a pause of four timeouts. If the job also blocked the last time, doubles that pause. */
void backoff_note_blocked(struct backoff blocked, uint64_t timeout_usec, uint64_t now_usec);
void backoff_note_answered(struct backoff_key key);
void backoff_note_reaped(pid_t worker);
/* Call it after a run of notes. It also forgets the jobs that nobody asks for any more. */
void backoff_settle(uint64_t now_usec);
