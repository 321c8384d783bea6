#include "output/table.h"

#include "output/escape.h"
#include "output/record.h"

/* A header's cell has no column. */
static void add_cell(struct table *table, const struct column *column, struct value value)
{
    size_t offset = table->text.length;
    column_format(&table->text, column ?: &(struct column){0}, value);
    table->out->has_unknowns |= value.type == VALUE_UNKNOWN;
    size_t length = table->text.length - offset;
    VEC_PUSH(&table->cells, {offset, length, text_width(table->text.data + offset, length)});
}

void table_begin(struct table *table, struct output *out, const char *key,
                 const struct column *columns)
{
    *table = (struct table){.out = out, .columns = columns, .gap = 2};
    if (out->json) {
        record_begin_array(out, key);
        return;
    }
    COLUMNS_FOREACH (column, columns)
        if (column->header)
            add_cell(table, NULL, value_text(column->header));
}

void table_add(struct table *table, const struct value *values)
{
    if (table->out->json) {
        record_row(table->out, NULL, table->columns, values);
        return;
    }
    COLUMNS_FOREACH (column, table->columns)
        if (column->header)
            add_cell(table, column, values[column - table->columns]);
}

struct column_layout {
    size_t width;
    bool right;
};

struct layout {
    VEC_OF(struct column_layout);
};

static void lay_out_row(const struct table *table, const struct layout *layout,
                        const struct table_cell *row, struct buffer *line)
{
    /* Spaces are owed until something follows them, so that no line ends in padding. */
    size_t owed = 0;
    buffer_set_length(line, 0);
    for (size_t i = 0; i < layout->count; i++) {
        size_t padding = layout->items[i].width - row[i].width;
        owed += layout->items[i].right ? padding : 0;
        if (row[i].length > 0) {
            buffer_repeat(line, ' ', owed);
            buffer_add(line, table->text.data + row[i].offset, row[i].length);
            owed = 0;
        }
        owed += (layout->items[i].right ? 0 : padding) + table->gap;
    }
}

static void write_aligned(const struct table *table)
{
    struct layout layout = {0};
    COLUMNS_FOREACH (column, table->columns)
        if (column->header)
            VEC_PUSH(&layout, {column->min_width, column->right});
    if (layout.count == 0)
        return;

    size_t first = table->hide_header ? layout.count : 0;
    for (size_t i = first; i < table->cells.count; i++) {
        size_t *width = &layout.items[i % layout.count].width;
        *width = MAX(*width, table->cells.items[i].width);
    }

    size_t limit = table->never_cut ? 0 : output_width(table->out);
    AUTO_BUFFER struct buffer line = {0};
    for (size_t i = first; i < table->cells.count; i += layout.count) {
        lay_out_row(table, &layout, &table->cells.items[i], &line);
        if (i == 0)
            output_style(table->out, STYLE_BOLD);
        if (limit && text_width(line.data, line.length) > limit) {
            /* Marked, or a number that lost its last digits would still look whole. */
            buffer_set_length(&line, text_fit(line.data, line.length, limit - 1));
            buffer_add_char(&line, '>');
        }
        output_raw(table->out, line.data, line.length);
        if (i == 0)
            output_style(table->out, STYLE_PLAIN);
        output_newline(table->out);
    }
    VEC_FREE(&layout);
}

void table_end(struct table *table)
{
    if (table->out->json)
        record_end(table->out);
    else
        write_aligned(table);
    buffer_free(&table->text);
    VEC_FREE(&table->cells);
}
