/*
 * Nested records, written as they are produced. Under --json each outermost record is one line;
 * otherwise it is a list of "key  value" lines, with the unit moved from the key to the value.
 * The key is NULL for the outermost record and for the items of an array.
 */
#pragma once

#include "output/output.h"
#include "output/value.h"

void record_begin_object(struct output *out, const char *key);
void record_begin_array(struct output *out, const char *key);
void record_end(struct output *out);

void record_field(struct output *out, const char *key, struct value value);
