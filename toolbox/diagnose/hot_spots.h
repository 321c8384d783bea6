/* Names the function that has the most of a profile. */
#pragma once

#include "evidence/profiles.h"

struct hot_spot {
    const struct code_spot *spot; /* NULL if there were too few samples, or none had a name */
    double pct;                   /* of the weight of the chosen threads */
};

/* Of one process, of one thread, or of all where both are unknown. */
struct hot_spot hottest_spot(const struct cpu_profile_evidence *profile, struct figure pid,
                             struct figure host_tid);

/* These add nothing if there is no spot. */
/* ", mostly in parse (app.py:12), which calls loads" */
void hot_spot_describe(struct buffer *summary, struct hot_spot hot);
/* "; SOURCE: 91% in parse < handle < main" */
void hot_spot_cite(struct buffer *evidence, const char *source, struct hot_spot hot);
