/*
 * Structs of sample/fields.h as bytes. An object is its shape, which is its texts and the lengths
 * of its lists, and then its figures. While the shape stays, only the figures that change are
 * written. The bytes have no keys: a schema gives those once, so that other releases can read them.
 */
#pragma once

#include "base/protobuf.h"
#include "sample/fields.h"

/* A zeroed one is empty. */
struct flat_object {
    struct buffer shape;
    VEC_OF(struct figure);
};

/* Replaces what `flat` held. */
void flat_take(struct flat_object *flat, const struct field *fields, const void *object);
bool flat_has_same_shape(const struct flat_object *a, const struct flat_object *b);
void flat_put_whole(struct buffer *out, const struct flat_object *flat);
void flat_put_changes(struct buffer *out, const struct flat_object *before,
                      const struct flat_object *after);
void flat_free(struct flat_object *flat);

void schema_put(struct buffer *out, const struct field *fields);

struct stored_field {
    enum field_kind kind;
    const struct field *known; /* NULL if this release has no such field */
    size_t end;                /* the index that follows its members */
};

struct schema {
    VEC_OF(struct stored_field);
};

/* Cuts the text in place. */
bool schema_parse(char *text, const struct field *fields, struct schema *schema);
/* The member of the outermost struct that has this key, or NULL. */
const struct stored_field *schema_find(const struct schema *schema, const char *key);

/* Where each figure of an object that was read lies; NULL for one that this release lacks. */
struct figure_places {
    VEC_OF(struct figure *);
};

struct object_reader {
    const struct schema *schema;
    size_t *budget; /* about the bytes of memory that may still be taken */
    struct figure_places *places;
};

/* Fills in a zeroed object, which must be freed after a failure too. */
bool object_read(const struct object_reader *reader, const struct stored_field *type,
                 struct wire bytes, void *object);
bool object_apply_changes(const struct figure_places *places, struct wire bytes);
