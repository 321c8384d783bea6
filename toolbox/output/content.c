#include "output/content.h"

#include <string.h>

#include "output/escape.h"

void output_content(struct output *out, const char *bytes, size_t length)
{
    if (!out->terminal) {
        output_raw(out, bytes, length);
        return;
    }
    struct buffer *safe = &out->scratch;
    buffer_set_length(safe, 0);
    for (size_t start = 0, end; start < length; start = end + 1) {
        for (end = start; end < length && bytes[end] != '\n' && bytes[end] != '\t';)
            end++;
        escape_text(safe, bytes + start, end - start);
        if (end < length)
            buffer_add_char(safe, bytes[end]);
    }
    output_raw(out, safe->data, safe->length);
}

void output_log_text(struct output *out, const char *bytes, size_t length)
{
    if (!out->terminal) {
        output_raw(out, bytes, length);
        return;
    }
    length -= length > 0 && bytes[length - 1] == '\r';
    bool has_colour = false;
    size_t written = 0;
    for (size_t at = 0; at < length; at++) {
        size_t code = colour_code_length(bytes + at, length - at);
        if (!code)
            continue;
        output_content(out, bytes + written, at - written);
        if (out->color)
            output_raw(out, bytes + at, code);
        has_colour = true;
        written = at + code;
    }
    output_content(out, bytes + written, length - written);
    if (has_colour)
        output_style(out, STYLE_PLAIN);
}

size_t unfinished_character_length(const char *bytes, size_t length)
{
    for (size_t back = 1; back <= MIN(length, 3); back++) {
        uint8_t byte = bytes[length - back];
        if (byte < 0x80)
            break;
        if (byte >= 0xc0)
            return back < (byte >= 0xf0 ? 4U : byte >= 0xe0 ? 3U : 2U) ? back : 0;
    }
    return 0;
}

void content_stream_add(struct content_stream *stream, const char *bytes, size_t length)
{
    struct buffer *held = &stream->held;
    if (!stream->out->terminal || length == 0) {
        output_raw(stream->out, bytes, length);
        return;
    }
    buffer_add(held, bytes, length);
    size_t kept = unfinished_character_length(held->data, held->length);
    output_content(stream->out, held->data, held->length - kept);
    memmove(held->data, held->data + held->length - kept, kept);
    buffer_set_length(held, kept);
}

void content_stream_end(struct content_stream *stream)
{
    output_content(stream->out, stream->held.data, stream->held.length);
    buffer_free(&stream->held);
}
