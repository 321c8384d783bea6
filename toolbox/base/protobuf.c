#include "base/protobuf.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

bool wire_take_varint(struct wire *wire, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && wire->at < wire->end; shift += 7) {
        uint8_t byte = (uint8_t)*wire->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool wire_take_field(struct wire *wire, struct wire_field *field)
{
    struct wire rest = *wire;
    uint64_t tag, length = 0;
    if (!wire_take_varint(&rest, &tag))
        return false;
    *field = (struct wire_field){.number = tag >> 3};
    enum wire_type type = tag & 7;
    if (type == WIRE_FIXED64 || type == WIRE_FIXED32)
        length = type == WIRE_FIXED64 ? 8 : 4;
    else if ((type != WIRE_VARINT && type != WIRE_BYTES) ||
             !wire_take_varint(&rest, type == WIRE_BYTES ? &length : &field->value))
        return false;
    if (length > wire_length(rest))
        return false;
    field->bytes = (struct wire){rest.at, rest.at + (type == WIRE_BYTES ? length : 0)};
    wire->at = rest.at + length;
    return true;
}

void wire_put_varint(struct buffer *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_add_char(message, (char)(value | 0x80));
    buffer_add_char(message, (char)value);
}

void wire_put_integer(struct buffer *message, unsigned number, uint64_t value)
{
    if (value == 0)
        return;
    wire_put_varint(message, (uint64_t)number << 3 | WIRE_VARINT);
    wire_put_varint(message, value);
}

void wire_put_bytes(struct buffer *message, unsigned number, const void *bytes, size_t length)
{
    wire_put_varint(message, (uint64_t)number << 3 | WIRE_BYTES);
    wire_put_varint(message, length);
    if (length > 0)
        buffer_add(message, bytes, length);
}
