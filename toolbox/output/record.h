/*
 * Nested records, written as they are produced. Under --json each outermost record is one line.
 * The key is NULL for the outermost record and for the items of an array.
 *
 * Without --json these write nothing, just as output_text() writes nothing with it. So an applet
 * calls both, and does not ask which form is wanted.
 */
#pragma once

#include "output/output.h"
#include "output/value.h"

enum {
    RECORD_VALUE_COLUMN = 19 /* where the values of a listing start */
};

/*
 * Begins an outermost object that the text shows too, as "key  value" lines. The unit moves from
 * the key to the value.
 */
void record_begin_listing(struct output *out);
void record_begin_object(struct output *out, const char *key);
void record_begin_array(struct output *out, const char *key);
void record_end(struct output *out);

void record_field(struct output *out, const char *key, struct value value);
/* In JSON, a text that may hold NUL bytes. */
void record_bytes(struct output *out, const char *key, const char *bytes, size_t length);
/* An outermost object that has one field. */
void record_single(struct output *out, const char *key, struct value value);
