/* The wire format of protocol buffers, for the small messages that runtimes store and for pprof. */
#pragma once

#include "base/buffer.h"

/* Bytes that have yet to be read. */
struct wire {
    const char *at, *end;
};

struct wire_field {
    uint64_t number;
    uint64_t value;    /* of an integer */
    struct wire bytes; /* of a string or an inner message; empty for any other field */
};

bool wire_take_varint(struct wire *wire, uint64_t *value);
/* False at the end, and on damage, which leaves wire->at short of wire->end. */
bool wire_take_field(struct wire *wire, struct wire_field *field);

static inline size_t wire_length(struct wire wire)
{
    return (size_t)(wire.end - wire.at);
}

void wire_put_varint(struct buffer *message, uint64_t value);
/* Leaves out a 0, which is what a reader takes a missing field for. */
void wire_put_integer(struct buffer *message, unsigned number, uint64_t value);
/* A string, an inner message, or packed varints. */
void wire_put_bytes(struct buffer *message, unsigned number, const void *bytes, size_t length);
