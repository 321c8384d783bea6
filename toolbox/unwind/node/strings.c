#include "unwind/node/strings.h"

#include "unwind/characters.h"
#include "unwind/frame.h"
#include "unwind/node/function.h"

/* The bits of a string's type. */
enum {
    FORM_MASK = 7,
    FORM_SEQUENTIAL = 0,
    FORM_CONCATENATED = 1,
    FORM_EXTERNAL = 2,
    FORM_SLICED = 3,
    FORM_THIN = 5,
    IS_ONE_BYTE = 8,
    IS_UNCACHED = 16, /* an external string that does not hold the address of its characters */
    FIRST_OTHER_TYPE = 128,
};

enum {
    STRING_LENGTH = 12,
    STRING_FIRST_FIELD = 16,
    STRING_SECOND_FIELD = 24,
    PIECES_MAX = 64,
};

struct reading {
    struct space *space;
    struct buffer *text;
    unsigned pieces;
};

static bool read_length(struct space *space, uint64_t string, uint32_t *length)
{
    return v8_read(space, string, STRING_LENGTH, length, sizeof(*length));
}

static bool add_characters(struct reading *reading, int type, uint64_t address, uint64_t start,
                           uint64_t count)
{
    uint16_t characters[FRAME_TEXT_MAX];
    size_t width = type & IS_ONE_BYTE ? 1 : 2;
    if (!space_read(reading->space, address + start * width, characters, count * width))
        return false;
    characters_to_utf8(characters, count, width, reading->text);
    return true;
}

static bool add_part(struct reading *reading, uint64_t string, uint64_t start, uint64_t count)
{
    struct space *space = reading->space;
    int type = v8_type(space, string);
    uint32_t length;
    if (type < 0 || type >= FIRST_OTHER_TYPE || reading->pieces++ == PIECES_MAX ||
        !read_length(space, string, &length) || start + count > length)
        return false;
    if (!count)
        return true;

    uint64_t first = v8_field(space, string, STRING_FIRST_FIELD);
    uint64_t second = v8_field(space, string, STRING_SECOND_FIELD);
    switch (type & FORM_MASK) {
    case FORM_SEQUENTIAL:
        return add_characters(reading, type, string - V8_HEAP_TAG + STRING_FIRST_FIELD, start,
                              count);
    case FORM_EXTERNAL:
        return !(type & IS_UNCACHED) && add_characters(reading, type, second, start, count);
    case FORM_THIN:
        return add_part(reading, first, start, count);
    case FORM_SLICED:
        return add_part(reading, first, start + (second >> 32), count);
    case FORM_CONCATENATED: {
        if (!read_length(space, first, &length))
            return false;
        uint64_t in_first = start < length ? MIN(count, length - start) : 0;
        return (!in_first || add_part(reading, first, start, in_first)) &&
               (in_first == count ||
                add_part(reading, second, start + in_first - length, count - in_first));
    }
    default:
        return false;
    }
}

bool v8_read_string(struct space *space, uint64_t string, struct buffer *text)
{
    struct reading reading = {.space = space, .text = text};
    uint32_t length;
    return read_length(space, string, &length) &&
           add_part(&reading, string, 0, MIN(length, FRAME_TEXT_MAX));
}
