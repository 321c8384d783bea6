/* Rows of typed values: aligned columns for people, or a JSON array of objects. */
#pragma once

#include "base/vec.h"
#include "output/output.h"
#include "output/value.h"

/* A list of columns ends with a zeroed one. */
struct column {
    const char *key;    /* in JSON; NULL for a column that only the text has */
    const char *header; /* NULL for a column that only JSON has */
    const char *help;
    bool right;       /* aligned to the right, as numbers are */
    size_t min_width; /* for the layout of a standard tool */
    unsigned needs;   /* the applet's own flags for the reads that fill this column */
    /* Replaces value_format() in the text, for known values. What it adds is escaped. */
    void (*format)(struct buffer *cell, struct value value);
};

struct table_cell {
    size_t offset; /* in the table's text */
    uint32_t length;
    uint32_t width;
};

struct table {
    /* May be changed between table_begin() and table_end(). */
    bool hide_header;
    bool never_cut; /* otherwise a terminal cuts each line at its width */
    size_t gap;     /* spaces between columns: 2 */

    struct output *out;
    const struct column *columns;
    struct buffer text;
    struct {
        VEC_OF(struct table_cell);
    } cells;
};

/* The key names the array inside an enclosing JSON object; it is NULL if there is none. */
void table_begin(struct table *table, struct output *out, const char *key,
                 const struct column *columns);
/* One value for each column. Text is copied. */
void table_add(struct table *table, const struct value *values);
/* Writes what is left, and frees the table. */
void table_end(struct table *table);

/* The keyed columns of one row as fields of the open record, for a row that has more in it. */
void record_fields(struct output *out, const struct column *columns, const struct value *values);
