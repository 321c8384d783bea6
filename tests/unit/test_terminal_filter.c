#include "unit.h"

#include <string.h>

#include "output/terminal_filter.h"

/* In pieces of 1 to `most` bytes. */
static void filter_text(const char *text, bool allows_drawing, uint64_t *seed, size_t most,
                        struct buffer *safe)
{
    struct terminal_filter filter = {.allows_drawing = allows_drawing};
    buffer_set_length(safe, 0);
    for (size_t left = strlen(text); left > 0;) {
        size_t size = most ? 1 + random_below(seed, MIN(most, left)) : left;
        terminal_filter_add(&filter, text, size, safe);
        text += size;
        left -= size;
    }
    terminal_filter_end(&filter, safe);
}

UNIT_TEST(a_terminal_gets_only_the_codes_that_draw)
{
    static const char *const cases[][2] = {
        {"\033[2;3Hé\033[K\r\n", "\033[2;3Hé\033[K\r\n"},
        {"\033[?1049h\033[7mx", "\033[?1049h\033[7mx\033[?1049l\033[m"},
        {"$ \033[6n", "$ "},
        {"\033[3J\033[?4m\033[21t\033c", "\\x1b[3J\\x1b[?4m\\x1b[21t\\x1bc"},
        {"\033]0;title\033\\\005\xc2\x9b", "\\x1b]0;title\\x1b\\\\x05\\xc2\\x9b"},
        {"\033[1\033[A\033[", "\\x1b[1\033[A\\x1b["},
    };
    AUTO_BUFFER struct buffer safe = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        filter_text(cases[i][0], true, NULL, 0, &safe);
        assert_string_equal(buffer_text(&safe), cases[i][1]);
    }
}

UNIT_TEST(the_terminal_filter_does_not_depend_on_where_its_input_is_cut)
{
    uint64_t seed = 22;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_BUFFER struct buffer pieces = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        bool allows_drawing = round % 2;
        random_text(&seed, "\033\033\033[[[]?;136mnHJt\r\n\xc2\xc3\x9b\xa9", 40, &text);
        filter_text(buffer_text(&text), allows_drawing, &seed, 0, &whole);
        filter_text(buffer_text(&text), allows_drawing, &seed, 3, &pieces);
        assert_string_equal(buffer_text(&whole), buffer_text(&pieces));
        assert_null(strstr(buffer_text(&whole), "\xc2\x9b"));
        for (const char *at = buffer_text(&whole); (at = strchr(at, '\033')); at++) {
            assert_true(allows_drawing && at[1] == '[');
            assert_non_null(memchr("HJm", at[2 + strspn(at + 2, "136;")], 3));
        }
    }
}
