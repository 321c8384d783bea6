/*
 * Rows that are written as they come: columns of a fixed width, or one JSON object a line. A row
 * can be made of several lists of columns, such as those that all tracers have and one tracer's
 * own.
 *
 * In the text, a column is as wide as its min_width, and shows only if the stream has all that it
 * `needs`.
 */
#pragma once

#include "output/column.h"

struct row_stream {
    struct output *out;
    unsigned has; /* flags for the columns' `needs` */
    size_t gap;   /* spaces between columns; 0 means 1 */

    size_t cells; /* in the line so far */
};

/* Whether the column is written at all, for a value that is costly to make. */
bool stream_uses(const struct row_stream *stream, const struct column *column);

/* These add to the line. There is one value for each column. */
void stream_add_headers(struct row_stream *stream, const struct column *columns);
void stream_add(struct row_stream *stream, const struct column *columns,
                const struct value *values);
void stream_end_line(struct row_stream *stream);
