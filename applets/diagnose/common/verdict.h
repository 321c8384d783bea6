/* A diagnosis as `why` shows it, and as a bundle keeps it. */
#pragma once

#include "diagnose/diagnosis.h"
#include "output/output.h"

/* "findings", "checked" and "unchecked", in the open record. */
void record_diagnosis(struct output *out, const struct diagnosis *diagnosis);
/* `is_brief` leaves out the list of what was checked. */
void print_diagnosis(struct output *out, const struct diagnosis *diagnosis, bool is_brief);
