/* A survey for an applet: of its target, or of every container; live, or with --at recorded. */
#pragma once

#include "cli/options.h"
#include "cli/past.h"
#include "sample/cgroup_label.h"
#include "sample/figures.h"
#include "sample/survey.h"

/* Takes the first samples. `parts` is a mask of enum sample_part. */
int survey_begin(struct invocation *call, unsigned parts, struct survey *survey);
/* Waits out a window, which Ctrl-C shortens, and takes the next. Fails if the target has exited. */
int survey_advance(struct invocation *call, struct survey *survey, uint64_t window_usec);
/* Begins, and advances if the first operand gives a DURATION. */
int survey_take(struct invocation *call, unsigned parts, struct survey *survey);

/* Replaces the subjects with those of the moment that call->replayed has loaded. */
void survey_take_past(const struct invocation *call, unsigned parts, struct survey *survey);

/* Yields `status`, or the error that says that some containers may be missing. */
int survey_status(struct invocation *call, const struct survey *survey, int status);

/* What text calls a cgroup in that controller's hierarchy: "container", "pod" or a slice's name. */
struct short_text target_cgroup_label(const struct target *target,
                                      enum cgroup_controller controller, const char *path);

/* Fails with that sentence, unless it is NULL. */
int fail_if_problem(struct invocation *call, const char *problem);
/* Gives the window's first problem as the reason for unknown values. */
void window_explain(const struct window *window, struct output *out);
/* With no period there is no share, which is neither 0% nor a failure to read. */
struct value throttled_share_value(const struct cpu_level *level);
