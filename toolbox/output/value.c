#include "output/value.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "output/escape.h"

struct value value_real(double real)
{
    if (isfinite(real))
        return (struct value){.type = VALUE_REAL, .real = real};
    return (struct value){.type = real > 0 ? VALUE_UNLIMITED : VALUE_UNKNOWN};
}

struct value value_figure(struct figure figure)
{
    return figure_is_known(figure) ? value_uint(figure.value)
                                   : value_real(figure_to_double(figure));
}

struct value value_text(const char *text)
{
    return text ? (struct value){.type = VALUE_TEXT, .text = text} : UNKNOWN_VALUE;
}

struct value value_optional(struct value value)
{
    return value.type == VALUE_UNKNOWN ? NO_VALUE : value;
}

struct value value_optional_text(const char *text)
{
    return value_optional(value_text(text));
}

static long double magnitude(struct value value)
{
    switch (value.type) {
    case VALUE_BOOL:
        return value.boolean;
    case VALUE_INT:
        return value.integer;
    case VALUE_UINT:
        return value.count;
    case VALUE_REAL:
        return value.real;
    case VALUE_UNLIMITED:
    case VALUE_TEXT:
        return INFINITY;
    default:
        return -INFINITY;
    }
}

int value_compare(struct value a, struct value b)
{
    if (a.type == VALUE_TEXT && b.type == VALUE_TEXT)
        return strcmp(a.text, b.text);
    return COMPARE(magnitude(a), magnitude(b));
}

static struct short_text raw_number(struct value value)
{
    if (value.type == VALUE_INT)
        return short_text_of("%" PRId64, value.integer);
    if (value.type == VALUE_UINT)
        return short_text_of("%" PRIu64, value.count);
    return fabs(value.real) < 1e20 ? format_decimal(value.real, 6)
                                   : short_text_of("%g", value.real);
}

static struct short_text readable_number(const char *key, struct value value)
{
    long double number = magnitude(value);
    bool is_amount = number >= 0 && number <= UINT64_MAX;
    if (is_amount && text_ends_with(key, "_bytes"))
        return format_bytes((uint64_t)number);
    if (is_amount && text_ends_with(key, "_usec"))
        return format_duration((uint64_t)number);
    if (text_ends_with(key, "_pct"))
        return short_text_of("%.1Lf", number);
    if (value.type == VALUE_REAL)
        return format_decimal(value.real, text_ends_with(key, "_cores") ? 3 : 2);
    return raw_number(value);
}

void value_format(struct buffer *out, const char *key, struct value value)
{
    switch (value.type) {
    case VALUE_UNKNOWN:
        buffer_add_text(out, "?");
        break;
    case VALUE_NONE:
        buffer_add_text(out, "-");
        break;
    case VALUE_UNLIMITED:
        buffer_add_text(out, "max");
        break;
    case VALUE_BOOL:
        buffer_add_text(out, value.boolean ? "yes" : "no");
        break;
    case VALUE_TEXT:
        escape_text(out, value.text, strlen(value.text));
        break;
    case VALUE_LIST:
        VEC_FOREACH (item, value.list) {
            buffer_add_text(out, item == value.list->items ? "" : " ");
            escape_text(out, *item, strlen(*item));
        }
        break;
    default:
        buffer_add_text(out, (key ? readable_number(key, value) : raw_number(value)).text);
    }
}

void value_format_json(struct buffer *out, struct value value)
{
    switch (value.type) {
    case VALUE_UNKNOWN:
    case VALUE_NONE:
        buffer_add_text(out, "null");
        break;
    case VALUE_UNLIMITED:
        buffer_add_text(out, "\"max\"");
        break;
    case VALUE_BOOL:
        buffer_add_text(out, value.boolean ? "true" : "false");
        break;
    case VALUE_TEXT:
        escape_json(out, value.text, strlen(value.text));
        break;
    case VALUE_LIST:
        buffer_add_char(out, '[');
        VEC_FOREACH (item, value.list) {
            buffer_add_text(out, item == value.list->items ? "" : ",");
            escape_json(out, *item, strlen(*item));
        }
        buffer_add_char(out, ']');
        break;
    default:
        buffer_add_text(out, raw_number(value).text);
    }
}
