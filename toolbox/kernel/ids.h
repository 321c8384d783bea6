/* User and group ids: their names in passwd and group files, and their numbers in a namespace. */
#pragma once

#include "base/vec.h"

/* What the kernel shows for an id that a user namespace does not map. */
enum {
    OVERFLOW_ID = 65534
};

struct id_name {
    uint32_t id;
    const char *name;
};

struct id_names {
    VEC_OF(struct id_name);
    char *text; /* holds the names */
};

/* For /etc/passwd and /etc/group. Lines that do not parse are skipped; an id's first name wins. */
void id_names_parse(const char *text, struct id_names *names);
/* NULL if the id has no name. */
const char *id_names_find(const struct id_names *names, uint32_t id);
void id_names_free(struct id_names *names);

struct id_range {
    uint64_t inside, outside, count;
};

/* /proc/PID/uid_map or gid_map. */
struct id_map {
    VEC_OF(struct id_range);
};

void id_map_parse(const char *text, struct id_map *map);
uint32_t id_map_inside(const struct id_map *map, uint32_t outside);
