/* C++ and Rust names, by libiberty. Its header has allocators with the same names as ours. */
#include "base/buffer.h"
#include "unwind/native/native.h"

/* It would also declare basename() again, and differently. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* A short name can stand for an exponentially long one. */
static void add_piece(const char *piece, size_t length, void *context)
{
    struct buffer *plain = context;
    if (plain->length < FRAME_TEXT_MAX)
        buffer_add(plain, piece, length);
}

/* Rust comes first, since its older names are valid C++ too. */
bool demangle(const char *name, struct buffer *plain)
{
    if (rust_demangle_callback(name, DMGL_NO_OPTS, add_piece, plain))
        return true;
    buffer_set_length(plain, 0);
    return cplus_demangle_v3_callback(name, DMGL_NO_OPTS, add_piece, plain);
}
