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
    const struct column *column;
    size_t width;
    bool is_left_out;
};

struct layout {
    VEC_OF(struct column_layout);
    size_t gap;
};

static size_t narrowest(const struct column_layout *each)
{
    return MIN(each->width, each->column->shrinks_to ?: SIZE_MAX);
}

static size_t narrowest_line(const struct layout *layout)
{
    size_t width = 0;
    VEC_FOREACH (each, layout)
        width += each->is_left_out ? 0 : narrowest(each) + layout->gap;
    return width - layout->gap;
}

static struct column_layout *next_spare(const struct layout *layout)
{
    struct column_layout *next = NULL;
    VEC_FOREACH (each, layout)
        if (each->column->spare && !each->is_left_out &&
            (!next || each->column->spare < next->column->spare))
            next = each;
    return next;
}

static void fit_layout(struct layout *layout, size_t limit)
{
    if (next_spare(layout) && narrowest_line(layout) > limit)
        layout->gap = 1;
    while (next_spare(layout) && narrowest_line(layout) > limit)
        next_spare(layout)->is_left_out = true;
    size_t slack = limit - MIN(limit, narrowest_line(layout));
    VEC_FOREACH (each, layout)
        each->width = MIN(each->width, narrowest(each) + slack);
}

/* Names that are alike differ at their end, as a Deployment's pods do, or at their start. */
static void add_shortened(struct buffer *line, const char *text, const struct table_cell *cell,
                          size_t width)
{
    size_t kept = width - strlen(".."), start = line->length;
    /* A wide character at the cut leaves the tail one column longer. */
    size_t tail = text_fit(text, cell->length, cell->width - kept / 2);
    size_t tail_width = text_width(text + tail, cell->length - tail);
    buffer_add(line, text, text_fit(text, cell->length, kept - tail_width));
    buffer_add_text(line, "..");
    buffer_add(line, text + tail, cell->length - tail);
    buffer_repeat(line, ' ', width - text_width(line->data + start, line->length - start));
}

static void lay_out_row(const struct table *table, const struct layout *layout,
                        const struct table_cell *row, struct buffer *line)
{
    /* Spaces are owed until something follows them, so that no line ends in padding. */
    size_t owed = 0;
    buffer_set_length(line, 0);
    for (size_t i = 0; i < layout->count; i++) {
        const struct column_layout *each = &layout->items[i];
        const char *text = table->text.data + row[i].offset;
        size_t padding = each->width - MIN(each->width, row[i].width);
        if (each->is_left_out)
            continue;
        owed += each->column->right ? padding : 0;
        if (row[i].length > 0) {
            buffer_repeat(line, ' ', owed);
            if (row[i].width > each->width)
                add_shortened(line, text, &row[i], each->width);
            else
                buffer_add(line, text, row[i].length);
            owed = 0;
        }
        owed += (each->column->right ? 0 : padding) + layout->gap;
    }
}

/* Also with NO_COLOR, since nothing else shows the selection. */
static void write_highlighted(struct output *out, struct buffer *line, size_t width)
{
    bool color = out->color;
    buffer_repeat(line, ' ', width - MIN(width, text_width(line->data, line->length)));
    out->color = true;
    output_style(out, STYLE_REVERSE);
    output_raw(out, line->data, line->length);
    output_style(out, STYLE_PLAIN);
    out->color = color;
}

static void write_aligned(const struct table *table)
{
    struct layout layout = {.gap = table->gap};
    COLUMNS_FOREACH (column, table->columns)
        if (column->header)
            VEC_PUSH(&layout, {.column = column, .width = column->min_width});
    if (layout.count == 0)
        return;

    size_t first = table->hide_header ? layout.count : 0;
    for (size_t i = first; i < table->cells.count; i++) {
        size_t *width = &layout.items[i % layout.count].width;
        *width = MAX(*width, table->cells.items[i].width);
    }

    size_t limit = table->never_cut ? 0 : output_width(table->out);
    if (limit)
        fit_layout(&layout, limit);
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
        if (i > 0 && i == table->highlighted_row * layout.count)
            write_highlighted(table->out, &line, limit);
        else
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
