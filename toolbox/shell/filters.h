/* The host's text filters that may follow a pipe with no "!". */
#pragma once

#include "base/error.h"

/* Ends with NULL. */
extern const char *const filter_names[];

bool is_filter(const char *name);
/* Whether PATH has it. */
bool filter_is_on_host(const char *name);
/* Fails if an argument names a host file, which the user may take for the container's. */
int filter_check(char *const *words, struct error *err);
/* Becomes the filter, without root's rights. Returns only if that fails. */
int filter_execute(char *const *words, struct error *err);
