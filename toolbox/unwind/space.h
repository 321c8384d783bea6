/*
 * A process's address space. The process goes on running, and may be hostile: any read can fail,
 * and any value can be stale or false. Two reads can differ, so never put one inside MIN() or
 * MAX(), which evaluate it twice. Only the sandbox may call these.
 */
#pragma once

#include "unwind/module.h"
#include "unwind/thread_state.h"

/* An executable mapping. */
struct region {
    uint64_t start, end;
    struct module *module; /* NULL for code that a JIT wrote */
    uint64_t bias;         /* an address in the process less the same one in the module */
};

struct space;

/* False unless all of it could be read. Pages are cached for one batch of samples, or one dump. */
bool space_read(struct space *space, uint64_t address, void *bytes, size_t length);
/* A word, or 0 if it cannot be read: for pointers, where 0 ends the walk anyway. */
uint64_t space_word(struct space *space, uint64_t address);
#define SPACE_READ(space, address, object) space_read(space, address, object, sizeof(*(object)))
/* A string that ends with a NUL. False if it does not within `size` bytes. */
bool space_read_text(struct space *space, uint64_t address, char *text, size_t size);
/* Empties the cache, so that a second read shows whether something has changed. */
void space_forget_pages(struct space *space);

/* These give NULL if there is none. A region lasts until the walk or the call ends: copy it. */
const struct region *space_region_at(struct space *space, uint64_t address);
/* The code of the file that the process executed. */
const struct region *space_program(struct space *space);
/* The code of the first file whose name starts so, such as "libjvm.so". */
const struct region *space_library(struct space *space, const char *prefix);

/* Where the process has a symbol of that region's module, or 0. See module_find_symbol(). */
uint64_t region_symbol(const struct region *region, const char *name);
