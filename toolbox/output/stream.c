#include "output/stream.h"

#include "base/units.h"
#include "output/escape.h"
#include "output/record.h"

bool stream_uses(const struct row_stream *stream, const struct column *column)
{
    return stream->out->json ? column->key != NULL
                             : column->header && !(column->needs & ~stream->has);
}

static void add_cell(struct row_stream *stream, const struct column *column, struct value value,
                     bool is_header)
{
    struct buffer *cell = &stream->out->scratch;
    buffer_set_length(cell, 0);
    if (column->format && !is_header && value.type != VALUE_UNKNOWN && value.type != VALUE_NONE) {
        AUTO_BUFFER struct buffer formatted = {0};
        column->format(&formatted, value);
        escape_text(cell, formatted.data, formatted.length);
    } else {
        value_format(cell, column->key, value);
    }
    size_t length = cell->length;
    size_t used = column->min_width ? text_width(cell->data, length) : 0;
    size_t padding = MAX(column->min_width, used) - used;
    buffer_repeat(cell, ' ', padding + 1);
    output_raw(stream->out, cell->data + length,
               (stream->cells++ > 0) + (column->right ? padding : 0));
    output_raw(stream->out, cell->data, length + (column->right ? 0 : padding));
}

static void add_fields(struct row_stream *stream, const struct column *columns,
                       const struct value *values)
{
    struct output *out = stream->out;
    if (stream->cells++ == 0)
        record_begin_object(out, NULL);
    const char *group = NULL; /* a key of the inner object that is open */
    for (size_t i = 0; columns[i].key || columns[i].header; i++) {
        const char *key = columns[i].key;
        if (!key)
            continue;
        const char *dot = strchr(key, '.');
        if (group && (!dot || strncmp(group, key, dot + 1 - key) != 0)) {
            record_end(out);
            group = NULL;
        }
        if (dot && !group) {
            record_begin_object(out, short_text_of("%.*s", (int)(dot - key), key).text);
            group = key;
        }
        record_field(out, dot ? dot + 1 : key, values[i]);
    }
    if (group)
        record_end(out);
}

void stream_add_headers(struct row_stream *stream, const struct column *columns)
{
    for (const struct column *column = columns; column->key || column->header; column++)
        if (!stream->out->json && stream_uses(stream, column))
            add_cell(stream, column, value_text(column->header), true);
}

void stream_add(struct row_stream *stream, const struct column *columns, const struct value *values)
{
    if (stream->out->json) {
        add_fields(stream, columns, values);
        return;
    }
    for (size_t i = 0; columns[i].key || columns[i].header; i++)
        if (stream_uses(stream, &columns[i]))
            add_cell(stream, &columns[i], values[i], false);
}

void stream_end_line(struct row_stream *stream)
{
    if (stream->out->json && stream->cells > 0)
        record_end(stream->out);
    output_newline(stream->out);
    stream->cells = 0;
}
