/* Finding what a report shows: in a live container, in a bundle, or in the recording. */
#pragma once

#include "applets/diagnose/common/span.h"
#include "applets/diagnose/report/page.h"
#include "evidence/observe.h"

/* These fill in a report of which only hides_logs is set. */
int report_of_live(struct invocation *call, const struct observation *observation,
                   struct report *report);
/* Takes over the incident, which is from a bundle. */
void report_of_saved(struct incident *incident, struct report *report);
/* For call->death: the hour that led to it, or only its bundle if the samples have been removed. */
void report_of_death(struct invocation *call, struct report *report);
int report_of_span(struct invocation *call, struct span span, struct report *report);
void report_free(struct report *report);

/* Takes over the incident, and diagnoses it. */
struct moment moment_of(const struct report *report, struct incident *incident);
void moment_free(struct moment *moment);
/* Copies its log, if it has one and that is wanted. Takes over the heading, which may be NULL. */
void report_add_log(struct report *report, const struct incident *incident, char *heading);
