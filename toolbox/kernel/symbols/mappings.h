/* Where a process's code is, from /proc/PID/maps. */
#pragma once

#include "base/vec.h"

struct mapping {
    uint64_t start, end;
    uint64_t offset;
    uint64_t device, inode; /* the inode is 0 unless it is a file's */
    char *path;             /* may be empty, or a name such as [vdso] */
};

/* In order of address. */
struct mapping_list {
    VEC_OF(struct mapping);
};

/* Adds the executable mappings. */
void mappings_parse(const char *text, struct mapping_list *mappings);
void mappings_parse_all(const char *text, struct mapping_list *mappings);
const struct mapping *mappings_find(const struct mapping_list *mappings, uint64_t address);
void mappings_free(struct mapping_list *mappings);
