/* What `why` prints for people. */
#pragma once

#include "diagnose/diagnosis.h"
#include "output/output.h"

struct verdict {
    const struct incident *incident;
    struct diagnosis diagnosis;
};

struct verdicts {
    VEC_OF(struct verdict);
};

void print_verdict(struct output *out, const struct verdict *verdict, bool is_verbose);
/* For verdicts that are sorted worst first. Unless it is verbose, the healthy ones share a line. */
void print_verdicts(struct output *out, const struct verdicts *verdicts, bool is_verbose);
