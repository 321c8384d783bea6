/* Objects in the Java heap. The collector moves them, so an address is good only for a moment. */
#pragma once

#include "unwind/java/zgc.h"

struct objects {
    const struct vm *vm;
    bool has_narrow_references, has_narrow_classes, has_compact_headers;
    uint64_t reference_base, class_base;
    unsigned reference_shift, class_shift;
    bool is_zgc, is_shenandoah;
    struct zgc zgc;
    uint64_t string_class;
    uint32_t string_bytes, string_coding;
    uint64_t collection_count, is_collecting; /* addresses */
};

void objects_open(struct objects *objects, const struct vm *vm);

/* A number that changes when objects may have moved. False while a pause is moving them. */
bool objects_epoch(const struct objects *objects, uint64_t *epoch);

/* Each of these gives 0 for null and for what cannot be read, and when it is given 0. */
/* The object that a pointer in one of the JVM's own structures refers to. */
uint64_t object_of_root(const struct objects *objects, uint64_t root);
uint64_t object_field(const struct objects *objects, uint64_t object, uint32_t offset);
uint64_t object_class(const struct objects *objects, uint64_t object);
/* The class itself or the superclass with this name. */
uint64_t class_find_super(const struct vm *vm, uint64_t class, const char *name);
/* For a field that the class itself declares. */
uint32_t class_field_offset(const struct vm *vm, uint64_t class, const char *name);

bool object_read_string(const struct objects *objects, uint64_t string, char *text, size_t size);
