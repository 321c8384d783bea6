/* Turning words into options and operands, and what applets ask of the result. */
#pragma once

#include "cli/applet.h"

/* --json, --color, --timeout and --help, which an applet's own options of those names override. */
extern const struct option_spec common_options[];

struct settings default_settings(void);

/*
 * Fills in call->options, operands and settings by call->applet's descriptor. As with GNU tools,
 * letters cluster, a unique start of a long name will do, and options may follow operands up to
 * "--". The words end with NULL and must outlive the call.
 */
int options_parse(struct invocation *call, char *const *words);
void options_free(struct invocation *call);
/* The last step of options_parse(), for a caller that has removed an operand since. */
int options_check_operand_count(struct invocation *call);
/* Whether -h is the same as --help. */
bool options_h_is_help(const struct applet *applet);

bool option_given(const struct invocation *call, int key);
/* The last value given, or NULL. */
const char *option_value(const struct invocation *call, int key);
/* NULL if there are not that many. */
const char *operand_at(const struct invocation *call, size_t index);

/* Records a STATUS_USAGE error; the dispatcher adds the applet's name and where to find help. */
#define usage_error(call, ...) error_set((call)->err, STATUS_USAGE, __VA_ARGS__)

/*
 * These leave the result alone when text is NULL, so it can hold the default, and record a usage
 * error that names `what` ("DURATION", "--delay") when text is wrong.
 */
int argument_duration(struct invocation *call, const char *what, const char *text, uint64_t *usec);
/* A duration that must be longer than 0. */
int argument_window(struct invocation *call, const char *what, const char *text, uint64_t *usec);
/* See parse_moment(). */
int argument_moment(struct invocation *call, const char *what, const char *text, uint64_t *nsec);
int argument_size(struct invocation *call, const char *what, const char *text, uint64_t *bytes);
int argument_decimal(struct invocation *call, const char *what, const char *text, double *number);
int argument_number(struct invocation *call, const char *what, const char *text, uint64_t least,
                    uint64_t most, uint64_t *number);
