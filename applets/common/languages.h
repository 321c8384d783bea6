/* What info, mem and limits share in showing language runtimes. */
#pragma once

#include "collect/proc/languages.h"
#include "output/table.h"

/*
 * Says on stderr what could not be read. Returns false if nothing is known, not even that there is
 * no runtime; the key is then null in JSON, and the caller writes no table.
 */
bool languages_begin(struct output *out, const char *key, const struct language_list *list);
