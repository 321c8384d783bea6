#include "output/record.h"

#include <assert.h>

#include "base/text.h"
#include "output/escape.h"

enum {
    LABEL_WIDTH = RECORD_VALUE_COLUMN - 1,
    INDENT = 2
};

static void add_json_key(struct output *out, const char *key)
{
    if (out->depth == 0)
        return;
    struct record_level *level = &out->levels[out->depth - 1];
    if (level->has_members)
        buffer_add_char(&out->scratch, ',');
    level->has_members = true;
    if (level->is_array)
        return;
    escape_json(&out->scratch, key ?: "", key ? strlen(key) : 0);
    buffer_add_char(&out->scratch, ':');
}

static void add_label(struct output *out, const char *key)
{
    static const char *const units[] = {"_bytes", "_usec"};
    buffer_repeat(&out->scratch, ' ', out->depth > 1 ? INDENT * (out->depth - 1) : 0);
    size_t length = key ? strlen(key) : 0;
    for (size_t i = 0; key && i < ARRAY_LENGTH(units); i++)
        if (text_ends_with(key, units[i]))
            length -= strlen(units[i]);
    escape_text(&out->scratch, key ?: "", length);
}

static void write_scratch(struct output *out)
{
    output_raw(out, out->scratch.data, out->scratch.length);
}

static bool is_silent(const struct output *out)
{
    return !out->json && !out->is_listing;
}

static void begin(struct output *out, const char *key, bool is_array)
{
    if (is_silent(out))
        return;
    assert(out->depth < RECORD_DEPTH_MAX);
    buffer_set_length(&out->scratch, 0);
    if (out->json) {
        add_json_key(out, key);
        buffer_add_char(&out->scratch, is_array ? '[' : '{');
    } else if (key) {
        add_label(out, key);
        buffer_add_char(&out->scratch, '\n');
    }
    write_scratch(out);
    out->levels[out->depth++] = (struct record_level){.is_array = is_array};
}

void record_begin_listing(struct output *out)
{
    out->is_listing = true;
    begin(out, NULL, false);
}

void record_begin_object(struct output *out, const char *key)
{
    begin(out, key, false);
}

void record_begin_array(struct output *out, const char *key)
{
    begin(out, key, true);
}

void record_end(struct output *out)
{
    if (is_silent(out))
        return;
    assert(out->depth > 0);
    out->is_listing &= --out->depth > 0;
    if (!out->json)
        return;
    output_raw(out, out->levels[out->depth].is_array ? "]" : "}", 1);
    if (out->depth == 0)
        output_raw(out, "\n", 1);
}

void record_field(struct output *out, const char *key, struct value value)
{
    if (is_silent(out))
        return;
    struct buffer *line = &out->scratch;
    buffer_set_length(line, 0);
    out->has_unknowns |= value.type == VALUE_UNKNOWN;
    if (out->json) {
        add_json_key(out, key);
        value_format_json(line, value);
    } else {
        add_label(out, key);
        size_t used = text_width(line->data, line->length);
        if (key)
            buffer_repeat(line, ' ', used < LABEL_WIDTH ? LABEL_WIDTH - used + 1 : 1);
        value_format(line, key, value);
    }
    if (!out->json || out->depth == 0)
        buffer_add_char(line, '\n');
    write_scratch(out);
}

void record_bytes(struct output *out, const char *key, const char *bytes, size_t length)
{
    if (!out->json)
        return;
    buffer_set_length(&out->scratch, 0);
    add_json_key(out, key);
    escape_json(&out->scratch, bytes, length);
    write_scratch(out);
}

void record_single(struct output *out, const char *key, struct value value)
{
    record_begin_object(out, NULL);
    record_field(out, key, value);
    record_end(out);
}
