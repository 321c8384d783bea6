#include "output/escape.h"

#include "base/text.h"

#define INVALID_CHARACTER UINT32_MAX
#define COLOUR_CODE_MAX 64U

struct range {
    uint32_t first, last;
};

static const struct range unsafe_ranges[] = {
    {0x00, 0x1f},     {0x7f, 0x9f},     {0x061c, 0x061c},
    {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
};

/* The common blocks only: wcwidth() would need a locale, which a static binary may not find. */
static const struct range zero_width_ranges[] = {
    {0x0300, 0x036f}, {0x200b, 0x200d}, {0x20d0, 0x20ff}, {0xfe00, 0xfe0f}, {0xfeff, 0xfeff},
};
static const struct range double_width_ranges[] = {
    {0x1100, 0x115f}, {0x2e80, 0xa4cf}, {0xac00, 0xd7a3},   {0xf900, 0xfaff},   {0xfe30, 0xfe6f},
    {0xff00, 0xff60}, {0xffe0, 0xffe6}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd},
};

static bool in_ranges(uint32_t character, const struct range *ranges, size_t count)
{
    for (size_t i = 0; i < count && ranges[i].first <= character; i++)
        if (character <= ranges[i].last)
            return true;
    return false;
}

#define IN_RANGES(character, ranges) in_ranges(character, ranges, ARRAY_LENGTH(ranges))

/* Returns the bytes that the first character takes; an invalid one takes 1. */
static size_t decode(const char *bytes, size_t length, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = bytes[0];
    *character = lead < 0x80 ? lead : INVALID_CHARACTER;
    size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || size > length)
        return 1;
    uint32_t decoded = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 1;
        decoded = decoded << 6 | (bytes[i] & 0x3f);
    }
    if (decoded < smallest[size] || decoded > 0x10ffff || (decoded >= 0xd800 && decoded <= 0xdfff))
        return 1;
    *character = decoded;
    return size;
}

static void add_escape(struct buffer *out, const char *bytes, size_t size, uint32_t character,
                       bool json)
{
    if (character == '\n' || character == '\r' || character == '\t') {
        buffer_add_text(out, character == '\n' ? "\\n" : character == '\r' ? "\\r" : "\\t");
    } else if (!json) {
        for (size_t i = 0; i < size; i++)
            buffer_printf(out, "\\x%02x", (uint8_t)bytes[i]);
    } else if (character == INVALID_CHARACTER) {
        buffer_printf(out, "\\\\x%02x", (uint8_t)bytes[0]);
    } else if (character == '"' || character == '\\') {
        buffer_printf(out, "\\%c", bytes[0]);
    } else {
        buffer_printf(out, "\\u%04x", character);
    }
}

static void escape(struct buffer *out, const char *bytes, size_t length, bool json)
{
    size_t copied = 0;
    for (size_t at = 0, size; at < length; at += size) {
        size = 1;
        if (bytes[at] >= ' ' && bytes[at] <= '~' && !json)
            continue;
        uint32_t character;
        size = decode(bytes + at, length - at, &character);
        bool is_json_syntax = json && (character == '"' || character == '\\');
        if (character != INVALID_CHARACTER && !is_json_syntax &&
            !IN_RANGES(character, unsafe_ranges))
            continue;
        buffer_add(out, bytes + copied, at - copied);
        add_escape(out, bytes + at, size, character, json);
        copied = at + size;
    }
    buffer_add(out, length ? bytes + copied : "", length - copied);
}

void escape_text(struct buffer *out, const char *bytes, size_t length)
{
    escape(out, bytes, length, false);
}

void escape_vformat(struct buffer *out, const char *format, va_list arguments)
{
    AUTO_BUFFER struct buffer formatted = {0};
    buffer_vprintf(&formatted, format, arguments);
    escape_text(out, formatted.data, formatted.length);
}

void escape_json(struct buffer *out, const char *bytes, size_t length)
{
    buffer_add_char(out, '"');
    escape(out, bytes, length, true);
    buffer_add_char(out, '"');
}

void escape_markup(struct buffer *out, const char *bytes, size_t length)
{
    AUTO_BUFFER struct buffer safe = {0};
    escape_text(&safe, bytes, length);
    for (const char *next = buffer_text(&safe); *next; next++) {
        /* U+FFFE and U+FFFF are valid UTF-8, and not valid XML. */
        if (text_after(next, "\xef\xbf\xbe") || text_after(next, "\xef\xbf\xbf")) {
            buffer_add_char(out, '?');
            next += 2;
        } else if (strchr("<>&\"'", *next)) {
            buffer_printf(out, "&#%d;", *next);
        } else {
            buffer_add_char(out, *next);
        }
    }
}

/* Walks as far as fits in `columns`; returns the bytes walked and their width. */
static size_t measure(const char *text, size_t length, size_t columns, size_t *width)
{
    size_t at = 0;
    for (*width = 0; at < length;) {
        uint32_t character;
        size_t size = decode(text + at, length - at, &character);
        size_t cells = IN_RANGES(character, zero_width_ranges)
                           ? 0
                           : 1 + IN_RANGES(character, double_width_ranges);
        if (cells > columns - *width)
            break;
        *width += cells;
        at += size;
    }
    return at;
}

size_t text_width(const char *escaped, size_t length)
{
    size_t width;
    measure(escaped, length, SIZE_MAX, &width);
    return width;
}

size_t text_fit(const char *escaped, size_t length, size_t columns)
{
    size_t width;
    return measure(escaped, length, columns, &width);
}

size_t colour_code_length(const char *bytes, size_t length)
{
    if (length < 3 || bytes[0] != '\033' || bytes[1] != '[')
        return 0;
    size_t end = 2;
    while (end < MIN(length - 1, COLOUR_CODE_MAX) && bytes[end] >= '0' && bytes[end] <= ';')
        end++;
    return bytes[end] == 'm' ? end + 1 : 0;
}
