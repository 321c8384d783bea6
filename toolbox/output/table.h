/* Rows of typed values: aligned columns for people, or a JSON array of objects. */
#pragma once

#include "base/vec.h"
#include "output/column.h"

struct table_cell {
    size_t offset; /* in the table's text */
    uint32_t length;
    uint32_t width;
};

struct table {
    /* May be changed between table_begin() and table_end(). */
    bool hide_header;
    bool never_cut;         /* otherwise a terminal cuts each line at its width */
    size_t gap;             /* spaces between columns: 2 */
    size_t highlighted_row; /* counted from 1, for a full-screen view */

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
