/*
 * A pool that keeps one copy of each run of bytes, and numbers them from 0 in the order added. With
 * a vector beside it, it is a hash map. A struct that is used as a key must have no padding, or be
 * cleared with memset() first.
 */
#pragma once

#include "base/vec.h"

struct interned {
    const char *bytes; /* aligned for any type, followed by a NUL, and never moved */
    size_t length;
    uint64_t hash;
};

/* A zeroed one is empty. */
struct intern_pool {
    VEC_OF(struct interned);
    size_t total_bytes;
    uint32_t *slots; /* an item's number plus 1, or 0 */
    size_t slot_count;
};

/* Returns the number of these bytes. They were new if that is the count before the call. */
uint32_t intern(struct intern_pool *pool, const void *bytes, size_t length);
/* The number, or -1 if they have not been added. */
int64_t intern_find(const struct intern_pool *pool, const void *bytes, size_t length);
/* The pool's copy. */
const void *intern_copy(struct intern_pool *pool, const void *bytes, size_t length);
/* The same for a string, which may be NULL. */
const char *intern_text(struct intern_pool *pool, const char *text);
void intern_free(struct intern_pool *pool);
