/* Puts the segments of DNS over TCP together again. */
#pragma once

#include "base/buffer.h"
#include "kernel/net/packet.h"

/* One direction of a connection. */
struct dns_stream {
    struct endpoint source, destination;
    uint32_t next_sequence;
    uint64_t last_use;
    struct buffer bytes;
    size_t taken;
};

/* A zeroed one is empty. */
struct dns_streams {
    VEC_OF(struct dns_stream);
    uint64_t uses;
};

/* The stream is valid until the next call. `has_gap` is set if bytes of any have been missed. */
struct dns_stream *dns_streams_add(struct dns_streams *streams,
                                   const struct packet_headers *segment, bool *has_gap);
/* The next whole message, or NULL. Call it until there is none. */
const uint8_t *dns_stream_next(struct dns_stream *stream, size_t *length);
void dns_streams_free(struct dns_streams *streams);
