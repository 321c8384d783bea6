#include "output/column.h"

#include "base/units.h"
#include "output/escape.h"
#include "output/record.h"

void column_format(struct buffer *cell, const struct column *column, struct value value)
{
    if (!column->format || value.type == VALUE_UNKNOWN || value.type == VALUE_NONE) {
        value_format(cell, column->key ?: "", value);
        return;
    }
    AUTO_BUFFER struct buffer formatted = {0};
    column->format(&formatted, value);
    escape_text(cell, formatted.data, formatted.length);
}

void record_fields(struct output *out, const struct column *columns, const struct value *values)
{
    const char *group = NULL; /* a key of the inner object that is open */
    COLUMNS_FOREACH (column, columns) {
        const char *key = column->key;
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
        record_field(out, dot ? dot + 1 : key, values[column - columns]);
    }
    if (group)
        record_end(out);
}

void record_row(struct output *out, const char *key, const struct column *columns,
                const struct value *values)
{
    record_begin_object(out, key);
    record_fields(out, columns, values);
    record_end(out);
}
