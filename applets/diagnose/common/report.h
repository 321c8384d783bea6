/* A diagnosis as `why` and `check` show it, and as a bundle keeps it. */
#pragma once

#include "diagnose/diagnosis.h"
#include "output/output.h"

/* The "findings" array of the open record. */
void record_findings(struct output *out, const struct finding_list *findings);
/* "findings", "checked" and "unchecked", in the open record. */
void record_diagnosis(struct output *out, const struct diagnosis *diagnosis);
/* `is_brief` leaves out the list of what was checked. */
void print_diagnosis(struct output *out, const struct diagnosis *diagnosis, bool is_brief);
