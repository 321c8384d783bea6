/* Readings of the applet's target, or of every container, before and after a window. */
#pragma once

#include "cli/applet.h"
#include "collect/resources/usage.h"
#include "kernel/cgroup_pool.h"

struct subject {
    struct target *target;
    struct usage_probe probe;
    struct usage before; /* empty until the first survey_advance() */
    struct usage now;
    bool is_gone; /* it exited or waits to restart, so `now` must not be shown */
};

struct survey {
    struct invocation *call;
    unsigned parts;
    VEC_OF(struct subject);
    struct cgroup_pool pool;
    uint64_t read_at_usec;
    uint64_t window_usec; /* what the last survey_advance() covered; 0 before one */
    /* Why some containers may be missing; its status is 0 if none are. */
    struct error incomplete;
};

#define AUTO_SURVEY AUTO(survey_close)

/* Takes the first readings. `parts` is a mask of PART(). */
int survey_open(struct invocation *call, unsigned parts, struct survey *survey);
void survey_close(struct survey *survey);

/*
 * Waits until a window has passed since the last readings, and takes new ones. Ctrl-C shortens the
 * window. Fails if the applet has a target and that has exited.
 */
int survey_advance(struct survey *survey, uint64_t window_usec);
/* The same with no wait. */
int survey_read(struct survey *survey);
/* For an applet with no target: drops the containers that are gone and adds those that are new. */
void survey_refresh(struct survey *survey);

/* Opens the survey, and advances it if the first operand gives a DURATION. */
int survey_take(struct invocation *call, unsigned parts, struct survey *survey);

/* Yields `status`, or the error that says that some containers may be missing. */
int survey_status(const struct survey *survey, int status);

/* Fails with the part's sentence if it could not be read. */
int subject_require(const struct subject *subject, enum usage_part part, struct error *err);
/* Gives the first unread part's sentence as the reason for unknown values. */
void subject_explain(const struct subject *subject, struct output *out);
static inline bool subject_has_window(const struct subject *subject)
{
    return subject->before.usec != 0;
}

/* As argument_duration(), and refuses a window of no length. */
int argument_window(struct invocation *call, const char *what, const char *text, uint64_t *usec);
