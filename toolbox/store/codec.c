#include "store/codec.h"

#include "base/alloc.h"
#include "base/text.h"

enum {
    SCHEMA_DEPTH_MAX = 12,
    SCHEMA_FIELDS_MAX = 8192,
    STATE_BITS = 2, /* the low ones of the number that starts a change */
};

static const char *const kind_names[] = {
    [FIELD_COUNTER] = "counter", [FIELD_GAUGE] = "gauge",   [FIELD_LIMIT] = "limit",
    [FIELD_FLAG] = "flag",       [FIELD_TEXT] = "text",     [FIELD_PROBLEM] = "problem",
    [FIELD_OBJECT] = "object",   [FIELD_INLINE] = "inline", [FIELD_LIST] = "list",
};

_Static_assert(FIGURE_UNKNOWN == 0 && FIGURE_KNOWN == 1 && FIGURE_UNLIMITED == 2,
               "they are stored");

/* NOLINTBEGIN(misc-no-recursion): as deep as the structs, or as SCHEMA_DEPTH_MAX. */
static void flatten(struct flat_object *flat, const struct field *fields, const void *object)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field_is_figure(field)) {
            struct figure figure = *field_figure(object, field);
            VEC_PUSH(flat, {figure.state, figure_is_known(figure) ? figure.value : 0});
        } else if (field->kind == FIELD_LIST) {
            struct any_list list = field_list(object, field);
            wire_put_varint(&flat->shape, list.count);
            for (size_t i = 0; i < list.count; i++)
                flatten(flat, field->members(), list.items + i * field->item_size);
        } else if (field->members) {
            flatten(flat, field->members(), field_in(object, field));
        } else {
            const char *text = *field_text(object, field);
            wire_put_varint(&flat->shape, text ? strlen(text) + 1 : 0);
            buffer_add_text(&flat->shape, text ?: "");
        }
    }
}

void schema_put(struct buffer *out, const struct field *fields)
{
    for (const struct field *field = fields; field->key; field++) {
        buffer_printf(out, "%s %s\n", kind_names[field->kind], field->key);
        if (field->members)
            schema_put(out, field->members());
    }
    buffer_add_text(out, "end\n");
}

/* Kinds of one class are stored alike. */
static enum field_kind class_of(enum field_kind kind)
{
    return kind <= FIELD_FLAG      ? FIELD_GAUGE
           : kind <= FIELD_PROBLEM ? FIELD_TEXT
           : kind <= FIELD_INLINE  ? FIELD_OBJECT
                                   : FIELD_LIST;
}

static bool is_taken(const struct schema *schema, size_t first, const struct field *field)
{
    for (size_t i = first; i < schema->count; i = schema->items[i].end)
        if (schema->items[i].known == field)
            return true;
    return false;
}

static bool parse_members(char **cursor, const struct field *fields, struct schema *schema,
                          int depth)
{
    size_t first = schema->count;
    for (char *line; depth < SCHEMA_DEPTH_MAX && (line = text_next_line(cursor));) {
        const char *word = text_next_word(&line), *key = text_next_word(&line);
        if (text_equal(word, "end"))
            return true;
        enum field_kind kind = 0;
        while (kind <= FIELD_LIST && !text_equal(kind_names[kind], word))
            kind++;
        if (kind > FIELD_LIST || !key || schema->count >= SCHEMA_FIELDS_MAX)
            return false;
        const struct field *known = fields ? field_named(fields, key) : NULL;
        if (known && (class_of(known->kind) != class_of(kind) || is_taken(schema, first, known)))
            known = NULL;
        size_t index = schema->count;
        VEC_PUSH(schema, {.kind = class_of(kind), .known = known});
        if (kind >= FIELD_OBJECT &&
            !parse_members(cursor, known ? known->members() : NULL, schema, depth + 1))
            return false;
        schema->items[index].end = schema->count;
    }
    return false;
}

static bool spend(const struct object_reader *reader, uint64_t count, size_t each)
{
    if (count > *reader->budget / each)
        return false;
    *reader->budget -= count * each;
    return true;
}

static bool read_text(const struct object_reader *reader, struct wire *shape, char **text)
{
    uint64_t size;
    if (!wire_take_varint(shape, &size) || size > wire_length(*shape) + 1 ||
        !spend(reader, size, 1))
        return false;
    if (size > 0 && text)
        *text = xstrndup(shape->at, size - 1);
    shape->at += size > 0 ? size - 1 : 0;
    return true;
}

static bool read_members(const struct object_reader *reader, const struct stored_field *type,
                         struct wire *shape, void *object);

static bool read_list(const struct object_reader *reader, const struct stored_field *type,
                      struct wire *shape, void *object)
{
    uint64_t count;
    size_t item_size = object ? type->known->item_size : sizeof(struct figure);
    if (!wire_take_varint(shape, &count) || !spend(reader, count, item_size))
        return false;
    char *items = object ? field_make_list(object, type->known, count).items : NULL;
    for (size_t i = 0; i < count; i++)
        if (!read_members(reader, type, shape, items ? items + i * item_size : NULL))
            return false;
    return true;
}

/* With no object, the members are only skipped. */
static bool read_members(const struct object_reader *reader, const struct stored_field *type,
                         struct wire *shape, void *object)
{
    const struct stored_field *all = reader->schema->items;
    for (const struct stored_field *member = type + 1; member < all + type->end;
         member = all + member->end) {
        void *place = object && member->known ? field_in(object, member->known) : NULL;
        bool is_read = spend(reader, 1, sizeof(struct figure));
        if (member->kind == FIELD_GAUGE)
            VEC_PUSH(reader->places, place);
        else if (member->kind == FIELD_TEXT)
            is_read &= read_text(reader, shape, place);
        else if (member->kind == FIELD_OBJECT)
            is_read &= read_members(reader, member, shape, place);
        else
            is_read &= read_list(reader, member, shape, place ? object : NULL);
        if (!is_read)
            return false;
    }
    return true;
}
/* NOLINTEND(misc-no-recursion) */

void flat_take(struct flat_object *flat, const struct field *fields, const void *object)
{
    buffer_set_length(&flat->shape, 0);
    flat->count = 0;
    flatten(flat, fields, object);
}

bool flat_has_same_shape(const struct flat_object *a, const struct flat_object *b)
{
    return a->shape.length == b->shape.length &&
           memcmp(buffer_text(&a->shape), buffer_text(&b->shape), a->shape.length) == 0;
}

/* `before` is NULL if all were unknown. */
void flat_put_changes(struct buffer *out, const struct flat_object *before,
                      const struct flat_object *after)
{
    uint64_t skipped = 0;
    for (size_t i = 0; i < after->count; i++) {
        struct figure old = before ? before->items[i] : UNKNOWN_FIGURE, new = after->items[i];
        if (old.state == new.state && old.value == new.value) {
            skipped++;
            continue;
        }
        wire_put_varint(out, skipped << STATE_BITS | new.state);
        skipped = 0;
        /* The sign goes to the lowest bit, so that a small fall is as short as a small rise. */
        uint64_t step = new.value - old.value;
        if (figure_is_known(new))
            wire_put_varint(out, step << 1 ^ -(step >> 63));
    }
}

void flat_put_whole(struct buffer *out, const struct flat_object *flat)
{
    buffer_add(out, buffer_text(&flat->shape), flat->shape.length);
    flat_put_changes(out, NULL, flat);
}

void flat_free(struct flat_object *flat)
{
    buffer_free(&flat->shape);
    VEC_FREE(flat);
}

bool schema_parse(char *text, const struct field *fields, struct schema *schema)
{
    schema->count = 0;
    return parse_members(&text, fields, schema, 0);
}

const struct stored_field *schema_find(const struct schema *schema, const char *key)
{
    for (size_t i = 0; i < schema->count; i = schema->items[i].end)
        if (schema->items[i].known && text_equal(schema->items[i].known->key, key))
            return &schema->items[i];
    return NULL;
}

bool object_apply_changes(const struct figure_places *places, struct wire bytes)
{
    for (size_t index = 0; bytes.at < bytes.end; index++) {
        uint64_t head, step = 0;
        if (!wire_take_varint(&bytes, &head) || head >> STATE_BITS >= places->count - index)
            return false;
        index += head >> STATE_BITS;
        unsigned state = head & ((1 << STATE_BITS) - 1);
        if (state > FIGURE_UNLIMITED || (state == FIGURE_KNOWN && !wire_take_varint(&bytes, &step)))
            return false;
        struct figure *figure = places->items[index];
        if (figure)
            *figure = (struct figure){
                state, state == FIGURE_KNOWN ? figure->value + (step >> 1 ^ -(step & 1)) : 0};
    }
    return true;
}

bool object_read(const struct object_reader *reader, const struct stored_field *type,
                 struct wire bytes, void *object)
{
    reader->places->count = 0;
    return type && read_members(reader, type, &bytes, object) &&
           object_apply_changes(reader->places, bytes);
}
