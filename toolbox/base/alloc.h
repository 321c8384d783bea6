/*
 * Allocation that ends the process with STATUS_CANNOT_MEASURE when memory runs out. Sizes that a
 * container can influence must be bounded before they get here.
 */
#pragma once

#include "base/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *memory, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

static inline char *copy_of(const char *text_or_null)
{
    return text_or_null ? xstrdup(text_or_null) : NULL;
}

/* Frees *slot and stores a copy of text, which may be NULL or point into the old string. */
void string_replace(char **slot, const char *text);

/* Gives the kernel back the whole pages in part of an allocation. What they held is lost. */
void memory_release(void *start, size_t length);
