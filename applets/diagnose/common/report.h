/* A diagnosis in the JSON of `why`, of `check` and of a bundle. */
#pragma once

#include "diagnose/diagnosis.h"
#include "output/output.h"

/* The "findings" array of the open record. */
void record_findings(struct output *out, const struct finding_list *findings);
/* "findings", "checked" and "unchecked", in the open record. */
void record_diagnosis(struct output *out, const struct diagnosis *diagnosis);

/* The evidence, and what the rules make of it. */
int write_bundle(FILE *stream, const char *path, const struct incident *incident,
                 struct error *err);
