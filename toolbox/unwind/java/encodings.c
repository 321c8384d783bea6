#include "unwind/java/encodings.h"

#include <stdio.h>
#include <string.h>

static uint8_t next_byte(struct packed_stream *stream)
{
    if (stream->next < stream->end)
        return *stream->next++;
    stream->has_failed = true;
    return 0;
}

uint32_t packed_number(struct packed_stream *stream)
{
    enum {
        FIRST_CONTINUING_BYTE = 192,
        BITS_PER_BYTE = 6,
    };
    uint32_t sum = 0;
    for (int i = 0; i < PACKED_NUMBER_MAX_BYTES; i++) {
        uint32_t byte = next_byte(stream);
        if (stream->avoids_zero && !byte)
            stream->has_failed = true;
        sum += (byte - stream->avoids_zero) << (BITS_PER_BYTE * i);
        if (byte < FIRST_CONTINUING_BYTE)
            break;
    }
    return stream->has_failed ? 0 : sum;
}

/* The sign is in the lowest bit. The result is to be added modulo 2^32. */
static uint32_t packed_difference(struct packed_stream *stream)
{
    uint32_t number = packed_number(stream);
    return (number >> 1) ^ -(number & 1);
}

uint32_t packed_line_at(struct packed_stream table, uint32_t bytecode_index)
{
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0;
    for (uint8_t byte; (byte = next_byte(&table));) {
        index += byte == 0xff ? packed_difference(&table) : byte >> 3;
        line += byte == 0xff ? packed_difference(&table) : byte & 7;
        if (table.has_failed)
            break;
        if (index == bytecode_index)
            return line;
        /* The entries need not be in order. */
        if (index < bytecode_index && index >= best_index)
            best_index = index, best_line = line;
    }
    return table.has_failed ? 0 : best_line;
}

uint32_t packed_field_count(struct packed_stream *stream)
{
    uint32_t declared = packed_number(stream);
    return declared + packed_number(stream);
}

struct packed_field packed_field(struct packed_stream *stream)
{
    enum {
        ACCESS_STATIC = 8,
        HAS_INITIAL_VALUE = 1 << 0,
        IS_INJECTED = 1 << 1,
        HAS_GENERIC_TYPE = 1 << 2,
        HAS_CONTENTION_GROUP = 1 << 4,
    };
    struct packed_field field = {.name_index = packed_number(stream)};
    packed_number(stream); /* its type */
    field.offset = packed_number(stream);
    field.is_static = packed_number(stream) & ACCESS_STATIC;
    uint32_t flags = packed_number(stream);
    field.is_injected = flags & IS_INJECTED;
    uint32_t extras = flags & (HAS_INITIAL_VALUE | HAS_GENERIC_TYPE | HAS_CONTENTION_GROUP);
    for (; extras; extras &= extras - 1)
        packed_number(stream);
    return field;
}

static uint32_t next_utf16(const uint8_t *bytes, size_t length, size_t *at)
{
    uint32_t high = bytes[*at] | bytes[*at + 1] << 8;
    *at += 2;
    if ((high & 0xf800) != 0xd800)
        return high;
    uint32_t low = *at + 2 <= length ? bytes[*at] | bytes[*at + 1] << 8 : 0;
    if (high >= 0xdc00 || (low & 0xfc00) != 0xdc00)
        return 0xfffd;
    *at += 2;
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

void java_string_to_utf8(const uint8_t *bytes, size_t length, bool is_utf16, char *text,
                         size_t size)
{
    static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
    size_t used = 0;
    for (size_t at = 0; at + is_utf16 < length;) {
        uint32_t code = (is_utf16 ? next_utf16(bytes, length, &at) : bytes[at++]) ?: 0xfffd;
        size_t more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        if (used + more + 1 >= size)
            break;
        text[used++] = (char)(first_bits[more] | code >> (6 * more));
        while (more--)
            text[used++] = (char)(0x80 | (code >> (6 * more) & 0x3f));
    }
    text[used] = '\0';
}

void java_class_name_to_source(char *name)
{
    /* The address differs from run to run, and would keep profiles from being compared. */
    char *address = strrchr(name, '+');
    if (address && strncmp(address, "+0x", 3) == 0 &&
        !address[3 + strspn(address + 3, "0123456789abcdef")])
        *address = '\0';
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}

/* The format is public: version 2 has been the same since Java 5. */
struct perf_header {
    uint8_t magic[4], byte_order, major, minor, is_accessible;
    uint32_t used, overflow;
    uint64_t changed_at;
    uint32_t first_entry, entry_count;
};

struct perf_entry {
    uint32_t size, name_at, vector_length;
    uint8_t type, flags, unit, variability;
    uint32_t data_at;
};

/* The counter's bytes, up to the end of its entry. */
static const uint8_t *find_counter(const uint8_t *block, size_t size, const char *name,
                                   uint8_t type, size_t *length)
{
    struct perf_header header;
    struct perf_entry entry;
    if (size < sizeof(header))
        return NULL;
    memcpy(&header, block, sizeof(header));
    if (memcmp(header.magic, "\xca\xfe\xc0\xc0", 4) != 0 || header.major != 2)
        return NULL;
    size_t name_size = strlen(name) + 1, at = header.first_entry;
    for (uint32_t i = 0; i < header.entry_count && at + sizeof(entry) <= size; i++) {
        memcpy(&entry, block + at, sizeof(entry));
        if (entry.size < sizeof(entry) || entry.size > size - at)
            return NULL;
        if (entry.type == type && entry.name_at + name_size <= entry.size &&
            entry.data_at < entry.size &&
            memcmp(block + at + entry.name_at, name, name_size) == 0) {
            *length = entry.size - entry.data_at;
            return block + at + entry.data_at;
        }
        at += entry.size;
    }
    return NULL;
}

bool perf_counter(const uint8_t *block, size_t size, const char *name, uint64_t *value)
{
    size_t length;
    const uint8_t *data = find_counter(block, size, name, 'J', &length);
    if (!data || length < sizeof(*value))
        return false;
    memcpy(value, data, sizeof(*value));
    return *value <= INT64_MAX;
}

bool perf_counter_text(const uint8_t *block, size_t size, const char *name, char *text,
                       size_t text_size)
{
    size_t length;
    const char *data = (const char *)find_counter(block, size, name, 'B', &length);
    if (data)
        snprintf(text, text_size, "%.*s", (int)strnlen(data, MIN(length, text_size)), data);
    return data;
}
