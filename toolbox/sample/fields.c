#include "sample/fields.h"

#include "base/alloc.h"
#include "base/text.h"

struct any_list field_list(const void *object, const struct field *field)
{
    struct any_list list;
    memcpy(&list, field_in(object, field), sizeof(list));
    return list;
}

struct any_list field_make_list(void *object, const struct field *field, size_t count)
{
    struct any_list list = {count ? xcalloc(count, field->item_size) : NULL, count, count};
    memcpy(field_in(object, field), &list, sizeof(list));
    return list;
}

const struct field *field_named(const struct field *fields, const char *key)
{
    for (const struct field *field = fields; field->key; field++)
        if (text_equal(field->key, key))
            return field;
    return NULL;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the structs, which are fixed. */
static void free_members(const struct field *fields, void *object, bool owns_text)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field->kind == FIELD_LIST) {
            struct any_list list = field_list(object, field);
            for (size_t i = 0; i < list.count; i++)
                free_members(field->members(), list.items + i * field->item_size, owns_text);
            free(list.items);
        } else if (field->members) {
            free_members(field->members(), field_in(object, field), owns_text);
        } else if (owns_text && !field_is_figure(field)) {
            free(*field_text(object, field));
        }
    }
}

void fields_free(const struct field *fields, void *object)
{
    free_members(fields, object, true);
}

void fields_free_difference(const struct field *fields, void *moved)
{
    free_members(fields, moved, false);
}

void fields_copy(const struct field *fields, const void *object, void *copy)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field_is_figure(field)) {
            *field_figure(copy, field) = *field_figure(object, field);
        } else if (field->kind == FIELD_LIST) {
            struct any_list from = field_list(object, field);
            struct any_list to = field_make_list(copy, field, from.count);
            for (size_t i = 0; i < from.count; i++)
                fields_copy(field->members(), from.items + i * field->item_size,
                            to.items + i * field->item_size);
        } else if (field->members) {
            fields_copy(field->members(), field_in(object, field), field_in(copy, field));
        } else {
            *field_text(copy, field) = copy_of(*field_text(object, field));
        }
    }
}

void fields_add_to_reply(struct buffer *reply, const struct field *fields, const void *object)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field->kind == FIELD_LIST) {
            struct any_list list = field_list(object, field);
            REPLY_ADD(reply, &list.count);
            for (size_t i = 0; i < list.count; i++)
                fields_add_to_reply(reply, field->members(), list.items + i * field->item_size);
        } else if (field->members) {
            fields_add_to_reply(reply, field->members(), field_in(object, field));
        } else if (field_is_figure(field)) {
            REPLY_ADD(reply, field_figure(object, field));
        } else {
            reply_add_text(reply, *field_text(object, field));
        }
    }
}

void fields_take_from_reply(struct reply_reader *reader, const struct field *fields, void *object)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field->kind == FIELD_LIST) {
            size_t count = 0;
            REPLY_TAKE(reader, &count);
            reader->has_failed |= count > reader->reply->length - reader->offset;
            struct any_list list = field_make_list(object, field, reader->has_failed ? 0 : count);
            for (size_t i = 0; i < list.count; i++)
                fields_take_from_reply(reader, field->members(), list.items + i * field->item_size);
        } else if (field->members) {
            fields_take_from_reply(reader, field->members(), field_in(object, field));
        } else if (field_is_figure(field)) {
            REPLY_TAKE(reader, field_figure(object, field));
        } else {
            *field_text(object, field) = copy_of(reply_take_text(reader));
        }
    }
}

size_t fields_count_problems(const struct field *fields, const void *object, const char **first)
{
    size_t count = 0;
    for (const struct field *field = fields; field->key; field++) {
        if (field->kind == FIELD_PROBLEM && *field_text(object, field)) {
            *first = *first ?: *field_text(object, field);
            count++;
        } else if (field->members && field->kind != FIELD_LIST) {
            count += fields_count_problems(field->members(), field_in(object, field), first);
        }
    }
    return count;
}

/*
 * The item of that name in any of the object's lists of its type: a cgroup moves from one list to
 * another when it is given a quota. Lists keep their order, so the search starts at `hint`.
 */
static const void *find_item(const struct field *fields, const void *object,
                             const struct field *like, const void *item, size_t hint)
{
    const struct field *name = field_named(like->members(), like->named_by);
    for (const struct field *field = fields; field->key; field++) {
        if (field->kind != FIELD_LIST || field->members != like->members)
            continue;
        struct any_list list = field_list(object, field);
        for (size_t i = 0; i < list.count; i++) {
            const void *other = list.items + (hint + i) % list.count * field->item_size;
            if (text_equal(*field_text(other, name), *field_text(item, name)))
                return other;
        }
    }
    return NULL;
}

/* `before` is NULL for an item that is new, and its counters then start at `start`. */
static void subtract(const struct field *fields, const void *before, const void *after, void *moved,
                     struct figure start)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field->kind == FIELD_COUNTER) {
            *field_figure(moved, field) = figure_delta(
                before ? *field_figure(before, field) : start, *field_figure(after, field));
        } else if (field_is_figure(field)) {
            *field_figure(moved, field) = *field_figure(after, field);
        } else if (!field->members) {
            *field_text(moved, field) = *field_text(after, field);
        } else if (field->kind != FIELD_LIST) {
            subtract(field->members(), before ? field_in(before, field) : NULL,
                     field_in(after, field), field_in(moved, field), start);
        } else {
            struct any_list from = field_list(after, field);
            struct any_list to = field_make_list(moved, field, from.count);
            /* If the earlier reading failed, a missing item says nothing. */
            bool was_empty = field->counts_from_zero && before &&
                             fields_count_problems(fields, before, &(const char *){NULL}) == 0;
            for (size_t i = 0; i < from.count; i++) {
                const void *item = from.items + i * field->item_size;
                subtract(field->members(),
                         before && field->named_by ? find_item(fields, before, field, item, i)
                                                   : NULL,
                         item, to.items + i * field->item_size,
                         was_empty ? figure_of(0) : UNKNOWN_FIGURE);
            }
        }
    }
}
/* NOLINTEND(misc-no-recursion) */

void fields_subtract(const struct field *fields, const void *before, const void *after, void *moved)
{
    subtract(fields, before, after, moved, UNKNOWN_FIGURE);
}
