#include "output/terminal_filter.h"

#include <string.h>

#include "output/content.h"
#include "output/escape.h"

#define ENTER_SECOND_SCREEN "\033[?1049h"
#define LEAVE_SECOND_SCREEN "\033[?1049l"
#define ASK_FOR_CURSOR "\033[6n"
#define UNFINISHED SIZE_MAX

enum {
    SEQUENCE_MAX = 64
};

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

/* The length of the "ESC [ ... LETTER" at the start, 0 if there is none, or UNFINISHED. */
static size_t sequence_length(const char *bytes, size_t length)
{
    if (length > 1 && bytes[1] != '[')
        return 0;
    for (size_t at = 2; at < SEQUENCE_MAX; at++) {
        if (at >= length)
            return UNFINISHED;
        if (!is_one_of(bytes[at], at == 2 ? "0123456789;?" : "0123456789;"))
            return at + 1;
    }
    return 0;
}

static bool is_sequence(const char *bytes, size_t length, const char *known)
{
    return length == strlen(known) && memcmp(bytes, known, length) == 0;
}

/* Returns whether it is dealt with. */
static bool take_sequence(struct terminal_filter *filter, const char *bytes, size_t length,
                          struct buffer *safe)
{
    char letter = bytes[length - 1];
    /* ash asks at each prompt, and copes with no answer. */
    if (is_sequence(bytes, length, ASK_FOR_CURSOR))
        return true;
    if (is_sequence(bytes, length, ENTER_SECOND_SCREEN) ||
        is_sequence(bytes, length, LEAVE_SECOND_SCREEN))
        filter->is_on_second_screen = letter == 'h';
    /* ESC [ 3 J would erase the terminal's history. */
    else if (bytes[2] == '?' || !is_one_of(letter, "ABCDHJKm") ||
             (letter == 'J' && memchr(bytes, '3', length)))
        return false;
    filter->has_style |= letter == 'm';
    buffer_add(safe, bytes, length);
    return true;
}

void terminal_filter_add(struct terminal_filter *filter, const char *bytes, size_t length,
                         struct buffer *safe)
{
    struct buffer *held = &filter->held;
    buffer_add(held, bytes, length);
    const char *controls = filter->allows_drawing ? "\n\t\r\b\a" : "\n\t";
    size_t end = held->length - unfinished_character_length(held->data, held->length);
    size_t text_start = 0;
    for (size_t at = 0; at < end; at++) {
        const char *here = held->data + at;
        bool is_escape = *here == '\033' && filter->allows_drawing;
        if (!is_escape && !is_one_of(*here, controls))
            continue;
        escape_text(safe, held->data + text_start, at - text_start);
        text_start = at;
        size_t size = is_escape ? sequence_length(here, end - at) : 1;
        if (size == UNFINISHED)
            end = at;
        else if (!is_escape)
            buffer_add_char(safe, held->data[text_start++]);
        else if (size > 0 && take_sequence(filter, here, size, safe))
            text_start += size;
    }
    escape_text(safe, held->data + text_start, end - text_start);
    memmove(held->data, held->data + end, held->length - end);
    buffer_set_length(held, held->length - end);
}

void terminal_filter_end(struct terminal_filter *filter, struct buffer *safe)
{
    escape_text(safe, filter->held.data, filter->held.length);
    if (filter->is_on_second_screen)
        buffer_add_text(safe, LEAVE_SECOND_SCREEN);
    if (filter->has_style)
        buffer_add_text(safe, "\033[m");
    buffer_free(&filter->held);
}
