#include "trace/probes/dns/streams.h"

#include "kernel/net/dns_message.h"

enum {
    STREAMS_MAX = 128,
    FLAG_SYN = 2,
};

static void restart(struct dns_stream *stream, uint32_t sequence)
{
    buffer_free(&stream->bytes);
    stream->taken = 0;
    stream->next_sequence = sequence;
}

static struct dns_stream *stream_of(struct dns_streams *streams,
                                    const struct packet_headers *segment, bool *has_gap)
{
    struct dns_stream *oldest = NULL;
    VEC_FOREACH (stream, streams) {
        if (endpoint_equal(&stream->source, &segment->source) &&
            endpoint_equal(&stream->destination, &segment->destination))
            return stream;
        if (!oldest || stream->last_use < oldest->last_use)
            oldest = stream;
    }
    struct dns_stream *stream = oldest && streams->count == STREAMS_MAX ? oldest : VEC_ADD(streams);
    *has_gap |= stream->bytes.length > 0;
    restart(stream, segment->sequence);
    stream->source = segment->source;
    stream->destination = segment->destination;
    return stream;
}

struct dns_stream *dns_streams_add(struct dns_streams *streams,
                                   const struct packet_headers *segment, bool *has_gap)
{
    struct dns_stream *stream = stream_of(streams, segment, has_gap);
    stream->last_use = ++streams->uses;
    uint32_t sequence = segment->sequence;
    if (segment->flags & FLAG_SYN)
        restart(stream, ++sequence);
    if (segment->captured_length == 0)
        return stream;
    /* What was sent again, or is seen again on a bridge. */
    uint32_t repeated = stream->next_sequence - sequence;
    if (repeated > INT32_MAX) {
        *has_gap = true;
        restart(stream, sequence);
        repeated = 0;
    }
    if (repeated < segment->captured_length) {
        buffer_add(&stream->bytes, segment->payload + repeated,
                   segment->captured_length - repeated);
        stream->next_sequence = sequence + segment->captured_length;
    }
    return stream;
}

const uint8_t *dns_stream_next(struct dns_stream *stream, size_t *length)
{
    const uint8_t *rest = (const uint8_t *)buffer_text(&stream->bytes) + stream->taken;
    size_t left = stream->bytes.length - stream->taken;
    if (left >= DNS_LENGTH_SIZE) {
        *length = rest[0] << 8 | rest[1];
        if (*length <= left - DNS_LENGTH_SIZE) {
            stream->taken += DNS_LENGTH_SIZE + *length;
            return rest + DNS_LENGTH_SIZE;
        }
    }
    if (left == 0) {
        buffer_free(&stream->bytes);
    } else if (stream->taken > 0) {
        memmove(stream->bytes.data, rest, left);
        buffer_set_length(&stream->bytes, left);
    }
    stream->taken = 0;
    return NULL;
}

void dns_streams_free(struct dns_streams *streams)
{
    VEC_FOREACH (stream, streams)
        buffer_free(&stream->bytes);
    VEC_FREE(streams);
}
