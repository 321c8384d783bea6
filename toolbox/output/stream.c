#include "output/stream.h"

#include "output/escape.h"
#include "output/record.h"

bool stream_uses(const struct row_stream *stream, const struct column *column)
{
    return stream->out->json ? column->key != NULL
                             : column->header && !(column->needs & ~stream->has);
}

static void write_cell(struct row_stream *stream, const struct column *column, struct buffer *cell)
{
    size_t length = cell->length;
    size_t used = column->min_width ? text_width(cell->data, length) : 0;
    size_t padding = MAX(column->min_width, used) - used;
    size_t gap = stream->cells++ > 0 ? stream->gap ?: 1 : 0;
    buffer_repeat(cell, ' ', padding + gap);
    output_raw(stream->out, cell->data + length, gap + (column->right ? padding : 0));
    output_raw(stream->out, cell->data, length + (column->right ? 0 : padding));
    buffer_set_length(cell, 0);
}

void stream_add_headers(struct row_stream *stream, const struct column *columns)
{
    struct buffer *cell = &stream->out->scratch;
    buffer_set_length(cell, 0);
    COLUMNS_FOREACH (column, columns) {
        if (stream->out->json || !stream_uses(stream, column))
            continue;
        buffer_add_text(cell, column->header);
        write_cell(stream, column, cell);
    }
}

void stream_add(struct row_stream *stream, const struct column *columns, const struct value *values)
{
    if (stream->out->json) {
        if (stream->cells++ == 0)
            record_begin_object(stream->out, NULL);
        record_fields(stream->out, columns, values);
        return;
    }
    struct buffer *cell = &stream->out->scratch;
    buffer_set_length(cell, 0);
    COLUMNS_FOREACH (column, columns) {
        if (!stream_uses(stream, column))
            continue;
        column_format(cell, column, values[column - columns]);
        write_cell(stream, column, cell);
    }
}

void stream_end_line(struct row_stream *stream)
{
    if (stream->cells > 0)
        record_end(stream->out);
    output_newline(stream->out);
    stream->cells = 0;
}
