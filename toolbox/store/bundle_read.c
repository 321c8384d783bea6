#include "store/bundle.h"

#include <jansson.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "evidence/evidence.h"
#include "store/bundle_text.h"

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

static bool read_figure(const json_t *json, struct figure *figure)
{
    double number = json_number_value(json);
    if (json_is_boolean(json))
        *figure = figure_of(json_is_true(json));
    else if (json_is_number(json) && number >= 0 && number <= 0x1p63)
        *figure = figure_of((uint64_t)number);
    else if (text_equal(json_string_value(json), "max"))
        *figure = UNLIMITED_FIGURE;
    return figure->state != FIGURE_UNKNOWN;
}

struct reader {
    struct incident *incident;
    struct error *err;
};

bool bundle_lacks(const struct incident *incident, const struct field *field)
{
    /* Each source file has its own copy of a table, so the addresses say nothing. */
    VEC_FOREACH (absent, &incident->absent_fields)
        if ((*absent)->offset == field->offset && text_equal((*absent)->key, field->key))
            return true;
    return false;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the structs, which are fixed. */
static int read_members(const json_t *json, const struct field *fields, void *object,
                        struct reader *reader);

static int fail_malformed(const char *key, struct reader *reader)
{
    return error_set(reader->err, STATUS_CANNOT_MEASURE, "'%s' is missing or malformed", key);
}

static int read_object(const json_t *parent, const char *key, const struct field *fields,
                       void *object, struct reader *reader)
{
    const json_t *json = json_object_get(parent, key);
    if (!json_is_object(json))
        return fail_malformed(key, reader);
    int result = read_members(json, fields, object, reader);
    return result < 0 ? error_context(reader->err, result, "%s", key) : 0;
}

static int read_list(const json_t *json, const struct field *field, void *object,
                     struct reader *reader)
{
    struct any_list list = field_make_list(object, field, json_array_size(json));
    int result = 0;
    for (size_t i = 0; result == 0 && i < list.count; i++) {
        const json_t *item = json_array_get(json, i);
        if (!json_is_object(item))
            return fail_malformed(field->key, reader);
        result = read_members(item, field->members(), list.items + i * field->item_size, reader);
    }
    return result < 0 ? error_context(reader->err, result, "%s", field->key) : 0;
}

static int read_member(const json_t *json, const struct field *field, void *object,
                       struct reader *reader)
{
    if (field->kind == FIELD_INLINE)
        return read_members(json, field->members(), field_in(object, field), reader);
    const json_t *member = json_object_get(json, field->key);
    /* A missing figure is unknown. A missing problem or list would read as "nothing wrong". */
    if (!member && (field->is_optional || field->kind <= FIELD_TEXT)) {
        if (!bundle_lacks(reader->incident, field))
            VEC_PUSH(&reader->incident->absent_fields, field);
        return 0;
    }
    if (field->kind == FIELD_OBJECT)
        return read_object(json, field->key, field->members(), field_in(object, field), reader);
    if (field->kind == FIELD_LIST)
        return json_is_array(member) ? read_list(member, field, object, reader)
                                     : fail_malformed(field->key, reader);
    if (field_is_figure(field) && read_figure(member, field_figure(object, field)))
        return 0;
    if (field_is_figure(field) || !json_is_string(member))
        return json_is_null(member) ? 0 : fail_malformed(field->key, reader);
    *field_text(object, field) = xstrdup(json_string_value(member));
    return 0;
}

static int read_members(const json_t *json, const struct field *fields, void *object,
                        struct reader *reader)
{
    int result = 0;
    for (const struct field *field = fields; result == 0 && field->key; field++)
        result = read_member(json, field, object, reader);
    return result;
}
/* NOLINTEND(misc-no-recursion) */

/* `json` is the whole bundle, or for a kind that is at both ends of the window, one of those. */
static int read_evidence(const json_t *json, const struct evidence_kind *kind, enum window_end end,
                         struct reader *reader)
{
    if (kind->stored_within && !*kind->stored_within)
        return read_members(json, kind->fields(), incident_add(reader->incident, kind, end),
                            reader);
    if (!kind->stored_within && !json_object_get(json, kind->name))
        return 0;
    return read_object(json, kind->stored_within ?: kind->name, kind->fields(),
                       incident_add(reader->incident, kind, end), reader);
}

static int read_end(const json_t *json, const struct evidence_kinds *kinds, enum window_end end,
                    struct reader *reader)
{
    const char *key = end == AT_END ? "after" : "before";
    struct sample *sample =
        end == AT_END ? &reader->incident->window.after : &reader->incident->window.before;
    int result = read_object(json, key, sample_fields(), sample, reader);
    VEC_FOREACH (kind, kinds)
        if (result == 0 && (*kind)->is_at_both_ends &&
            (result = read_evidence(json_object_get(json, key), *kind, end, reader)) < 0)
            error_prepend(reader->err, "%s", key);
    return result;
}

static int read_incident(const json_t *json, struct reader *reader)
{
    struct evidence_kinds kinds = {0};
    evidence_list_all(&kinds);
    reader->incident->time = copy_of(json_string_value(json_object_get(json, "time")));
    int result = read_object(json, "identity", identity_fields(), &reader->incident->identity, reader)
        ?: read_end(json, &kinds, AT_START, reader)
        ?: read_end(json, &kinds, AT_END, reader);
    VEC_FOREACH (kind, &kinds)
        if (result == 0 && !(*kind)->is_at_both_ends)
            result = read_evidence(json, *kind, AT_END, reader);
    VEC_FREE(&kinds);
    window_subtract(&reader->incident->window);
    return result;
}

int bundle_parse(const char *text, size_t length, struct incident *incident, struct error *err)
{
    AUTO_BUFFER struct buffer converted = {0};
    if (bundle_text_convert(text, length, &converted)) {
        text = buffer_text(&converted);
        length = converted.length;
    }
    int result = bundle_text_check(text, length, err);
    if (result < 0)
        return result;
    size_t mark = length >= strlen(BYTE_ORDER_MARK) && text_after(text, BYTE_ORDER_MARK)
                      ? strlen(BYTE_ORDER_MARK)
                      : 0;
    json_error_t why;
    json_auto_t *json = json_loadb(text + mark, length - mark, JSON_DECODE_INT_AS_REAL, &why);
    bool is_ours = memmem(text, length, BUNDLE_FORMAT, strlen(BUNDLE_FORMAT)) != NULL;
    if (!json && (length == 0 || (is_ours && (size_t)why.position + mark >= length)))
        return error_set(err, STATUS_CANNOT_MEASURE, "it is cut off after %zu bytes; copy it again",
                         length);
    if (!json && is_ours)
        return error_set(err, STATUS_CANNOT_MEASURE, "it is damaged at line %d, column %d: %s",
                         why.line, why.column, why.text);
    if (!text_equal(json_string_value(json_object_get(json, "format")), BUNDLE_FORMAT))
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "it is not a bundle; `cgdbg NAME bundle` writes one");
    double version = json_number_value(json_object_get(json, "version"));
    if (version > BUNDLE_VERSION)
        return error_set(
            err, STATUS_CANNOT_MEASURE,
            "it has format version %g, and this cgdbg reads up to %d; use a newer cgdbg", version,
            BUNDLE_VERSION);
    result = version == BUNDLE_VERSION
                 ? read_incident(json, &(struct reader){incident, err})
                 : error_set(err, STATUS_CANNOT_MEASURE, "it has no format version");
    if (result == 0 && !incident->identity.name)
        result = error_set(err, STATUS_CANNOT_MEASURE, "it names no container");
    return result < 0 ? error_context(err, result, "it is damaged") : 0;
}

int bundle_load(const char *path, struct incident *incident, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = bundle_text_load(path, &text, err);
    if (result < 0)
        return result;
    result = bundle_parse(buffer_text(&text), text.length, incident, err);
    return result < 0 ? error_context(err, result, "%s", path) : 0;
}
