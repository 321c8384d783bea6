/* Findings as JSON, which `check` and `why` share. */
#pragma once

#include "diagnose/finding.h"
#include "output/output.h"

/* The "findings" array of the open record. */
void record_findings(struct output *out, const struct finding_list *findings);
