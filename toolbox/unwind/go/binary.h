/* What a Go program's file says of itself: its release, and where the runtime's tables are. */
#pragma once

#include "base/intern.h"
#include "unwind/go/image.h"

enum {
    GO_OLDEST_MINOR = 18,
    GO_NEWEST_MINOR = 26,
};

/* Addresses are the file's own. */
struct go_binary {
    struct go_image image; /* always the file */
    char version[32];      /* such as "1.22.3", or empty */
    unsigned minor;        /* the 22 of that; 0 unless it is a release */
    bool has_tables;       /* or else all that follows is 0 */
    bool has_pointers;     /* or else they have to be read from a process */

    struct address_range text, data, bss, types;
    /* The parts of pclntab. */
    struct address_range names, units, files, values, functions;
    uint64_t function_count;
    uint64_t function_data; /* what the offsets of inline trees start from */

    /* These belong to places.c. */
    struct intern_pool texts, place_keys;
    struct {
        VEC_OF(struct go_place);
    } places;
    struct {
        VEC_OF(struct go_call);
    } calls;
};

/* NULL if it is not a Go program. The process, if there is one, has the file at that bias. */
struct go_binary *go_binary_open(struct module *module, struct space *space, uint64_t bias);
void go_binary_close(struct go_binary *binary);

static inline bool go_is_supported(const struct go_binary *binary)
{
    return binary->minor >= GO_OLDEST_MINOR && binary->minor <= GO_NEWEST_MINOR;
}
