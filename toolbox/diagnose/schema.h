/* The members of struct incident as a table, which saving, loading, comparing and freeing walk. */
#pragma once

#include "diagnose/incident.h"
#include "output/value.h"

enum field_type {
    FIELD_FIGURE,
    FIELD_FLAG, /* a figure that JSON has as true or false */
    FIELD_TEXT,
    FIELD_OBJECT,
    FIELD_LIST,
};

/* A list of fields ends with a zeroed one. */
struct field {
    const char *key; /* part of the bundle format: never rename one */
    enum field_type type;
    size_t offset;
    const struct field *members; /* of an object, or of a list's items */
    size_t item_size;
    /* For `compare`: the member that names a list's item, or by which its items are counted. */
    const char *named_by, *counted_by;
    bool may_be_missing; /* not every writer of this version knew it */
};

/* What every VEC_OF() looks like. */
struct any_list {
    char *items;
    size_t count, capacity;
};

extern const struct field incident_fields[];
extern const struct field snapshot_fields[];
extern const struct field identity_fields[];

static inline void *field_in(const void *object, const struct field *field)
{
    return (char *)object + field->offset;
}

/* Of a figure, a flag or a text. */
struct value field_value(const void *object, const struct field *field);

/* These copy, since the compiler may assume that differently typed lists never overlap. */
struct any_list field_list(const void *object, const struct field *field);
void field_set_list(void *object, const struct field *field, struct any_list list);
