#include "unwind/python/lines.h"

/* Bits 3 to 6 of an entry's first byte, from 3.11. Those below 10 stay on the same line. */
enum {
    FORM_ONE_LINE = 10, /* this and the next two add 0, 1 and 2 to the line */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LOCATION = 15,
    ENTRY_START = 0x80,
};

static void add_run(struct python_lines *lines, uint32_t length, int64_t line)
{
    struct python_line_run *last = lines->count ? &lines->items[lines->count - 1] : NULL;
    struct python_line_run run = {MIN((uint64_t)(last ? last->end : 0) + length, UINT32_MAX),
                                  line > 0 && line <= INT32_MAX ? line : 0};
    if (last && last->line == run.line)
        last->end = run.end;
    else if (length)
        VEC_PUSH(lines, run);
}

/* Each pair is a length, and the change of the line after it. */
static void decode_3_9(const uint8_t *table, size_t size, int64_t line, struct python_lines *lines)
{
    for (size_t at = 0; at + 1 < size; at += 2) {
        add_run(lines, table[at], line);
        line += (int8_t)table[at + 1];
    }
    add_run(lines, UINT32_MAX, line);
}

/* Each pair is a length, and the change of the line before it. */
static void decode_3_10(const uint8_t *table, size_t size, int64_t line, struct python_lines *lines)
{
    for (size_t at = 0; at + 1 < size; at += 2) {
        bool has_line = table[at + 1] != 0x80;
        if (has_line)
            line += (int8_t)table[at + 1];
        add_run(lines, table[at], has_line ? line : 0);
    }
}

/* Six bits a byte, the lowest first. Bit 6 says that more follow, and the lowest is the sign. */
static bool read_change(const uint8_t *bytes, size_t size, int64_t *change)
{
    uint64_t value = 0;
    for (size_t i = 0; i < MIN(size, 6) && !(bytes[i] & ENTRY_START); i++) {
        value |= (uint64_t)(bytes[i] & 0x3f) << 6 * i;
        if (!(bytes[i] & 0x40)) {
            *change = value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
            return true;
        }
    }
    return false;
}

static void decode_3_11(const uint8_t *table, size_t size, int64_t line, struct python_lines *lines)
{
    for (size_t at = 0; at < size; at++) {
        if (!(table[at] & ENTRY_START))
            continue;
        unsigned form = table[at] >> 3 & 15;
        int64_t change = 0;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG) {
            if (!read_change(table + at + 1, size - at - 1, &change))
                return;
        } else if (form >= FORM_ONE_LINE && form != FORM_NO_LOCATION) {
            change = form - FORM_ONE_LINE;
        }
        line += change;
        add_run(lines, ((table[at] & 7) + 1) * 2, form == FORM_NO_LOCATION ? 0 : line);
    }
}

void python_lines_decode(unsigned minor, const uint8_t *table, size_t size, int32_t first_line,
                         struct python_lines *lines)
{
    (minor == 9    ? decode_3_9
     : minor == 10 ? decode_3_10
                   : decode_3_11)(table, size, first_line, lines);
}

uint32_t python_line_at(const struct python_lines *lines, uint32_t offset)
{
    size_t low = 0, high = lines->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lines->items[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < lines->count ? lines->items[low].line : 0;
}
