#include "base/reply.h"

void reply_add(struct buffer *reply, const void *bytes, size_t length)
{
    buffer_add(reply, &length, sizeof(length));
    buffer_add(reply, bytes, length);
}

void reply_add_text(struct buffer *reply, const char *text)
{
    reply_add(reply, text, text ? strlen(text) + 1 : 0);
}

const char *reply_take_items(struct reply_reader *reader, size_t item_size, size_t *count)
{
    const char *field = buffer_text(reader->reply) + reader->offset;
    size_t left = reader->reply->length - reader->offset;
    size_t length = SIZE_MAX;
    if (left >= sizeof(length))
        memcpy(&length, field, sizeof(length));
    reader->has_failed |= length > left - MIN(left, sizeof(length)) || length % item_size != 0;
    *count = reader->has_failed ? 0 : length / item_size;
    if (reader->has_failed)
        return field;
    reader->offset += sizeof(length) + length;
    return field + sizeof(length);
}

bool reply_take(struct reply_reader *reader, void *object, size_t size)
{
    size_t count;
    const char *bytes = reply_take_items(reader, size, &count);
    reader->has_failed |= count != 1;
    if (!reader->has_failed)
        memcpy(object, bytes, size);
    return !reader->has_failed;
}

const char *reply_take_text(struct reply_reader *reader)
{
    size_t size;
    const char *text = reply_take_items(reader, 1, &size);
    reader->has_failed |= size > 0 && text[size - 1] != '\0';
    return size > 0 && !reader->has_failed ? text : NULL;
}
