/*
 * A compiled method has a record for each call and safepoint. It leads to a chain of scopes: the
 * methods that were inlined there, innermost first, each with its bytecode.
 */
#pragma once

#include "unwind/frame.h"
#include "unwind/java/code_cache.h"

enum {
    SCOPES_MAX = 64, /* the compilers inline 15 deep, and a little more for method handles */
};

struct debug_info {
    uint64_t method, code_start;
    struct address_range records, scopes, metadata;
};

struct pc_record {
    uint64_t pc;
    uint32_t scope; /* 0 for none */
};

void debug_info_open(const struct vm *vm, const struct blob *blob, struct debug_info *info);
/* The first record at the PC or after it. */
bool debug_info_find(const struct vm *vm, const struct debug_info *info, uint64_t pc,
                     struct pc_record *record);
/* The last record before the PC. */
bool debug_info_find_before(const struct vm *vm, const struct debug_info *info, uint64_t pc,
                            struct pc_record *record);
/* The chain from a record's scope, or else the method alone. Returns 0 if even that fails. */
size_t debug_info_frames(const struct vm *vm, const struct debug_info *info, uint32_t offset,
                         struct frame frames[static SCOPES_MAX]);

/* A frame whose code has been thrown away returns to a handler. Its own PC is kept in the frame. */
bool is_deopt_handler(const struct vm *vm, const struct blob *blob, uint64_t pc);
