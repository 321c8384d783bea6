#include "unwind/characters.h"

#include <string.h>

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_BITS = 10,
    REPLACEMENT = 0xfffd,
    CHARACTER_MAX = 0x10ffff,
};

static uint32_t character_at(const void *characters, size_t index, size_t width)
{
    uint32_t character = 0;
    memcpy(&character, (const char *)characters + index * width, width);
    return character;
}

static bool is_surrogate(uint32_t character, uint32_t kind)
{
    return character >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

static void add_character(struct buffer *text, uint32_t character)
{
    static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_add_char(text, first_bits[following] | character >> 6 * following);
    while (following--)
        buffer_add_char(text, 0x80 | (character >> 6 * following & 0x3f));
}

void characters_to_utf8(const void *characters, size_t count, size_t width, struct buffer *text)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t character = character_at(characters, i, width);
        if (width == 2 && is_surrogate(character, HIGH_SURROGATE) && i + 1 < count &&
            is_surrogate(character_at(characters, i + 1, width), LOW_SURROGATE))
            character = 0x10000 + ((character - HIGH_SURROGATE) << SURROGATE_BITS) +
                        (character_at(characters, ++i, width) - LOW_SURROGATE);
        bool is_valid = character && character <= CHARACTER_MAX &&
                        !is_surrogate(character, HIGH_SURROGATE) &&
                        !is_surrogate(character, LOW_SURROGATE);
        add_character(text, is_valid ? character : REPLACEMENT);
    }
}
