#include <sys/stat.h>

#include "applets/files/common/describe.h"
#include "applets/files/common/directives.h"
#include "applets/files/find/expression.h"
#include "applets/files/grep/matcher.h"
#include "base/alloc.h"
#include "base/text.h"
#include "output/content.h"
#include "unit.h"

struct capture {
    struct output out;
    char *text;
    size_t length;
};

static void capture_open(struct capture *capture)
{
    capture->out = (struct output){.stream = open_memstream(&capture->text, &capture->length),
                                   .terminal = true};
}

static void capture_close(struct capture *capture)
{
    fclose(capture->out.stream);
    output_free(&capture->out);
    free(capture->text);
}

UNIT_TEST(files_sizes_round_up_as_in_coreutils)
{
    assert_string_equal(format_size_up(1023).text, "1023");
    assert_string_equal(format_size_up(1025).text, "1.1K");
    assert_string_equal(format_size_up(10 * KIB - 1).text, "10K");
    assert_string_equal(format_size_up(10 * KIB + 1).text, "11K");
    assert_string_equal(format_size_up(MIB - 1).text, "1.0M");
    assert_string_equal(format_size_up(UINT64_MAX).text, "16E");
    assert_string_equal(format_mode(S_IFREG | 07640).text, "-rwSr-S--T");
}

UNIT_TEST(files_content_is_the_same_in_any_pieces)
{
    uint64_t seed = 1;
    AUTO_BUFFER struct buffer bytes = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO(capture_close) struct capture whole;
        AUTO(capture_close) struct capture pieces;
        capture_open(&whole);
        capture_open(&pieces);
        random_damage(&seed, "caf\xc3\xa9\t\xe2\x80\xae\xf0\x9f\x98\x80\033[m\r\n\xe6\x97\xa5",
                      &bytes);
        output_content(&whole.out, bytes.data, bytes.length);
        struct content_stream stream = {.out = &pieces.out};
        for (size_t at = 0, size; at < bytes.length; at += size) {
            size = 1 + random_below(&seed, MIN(bytes.length - at, 3));
            content_stream_add(&stream, bytes.data + at, size);
        }
        content_stream_end(&stream);
        fflush(whole.out.stream);
        fflush(pieces.out.stream);
        assert_string_equal(pieces.text, whole.text);
        assert_null(strpbrk(whole.text, "\033\r"));
    }
}

static size_t look_up_name(void *context, const char *letters, struct buffer *value)
{
    buffer_add_text(value, context);
    return *letters == 'n';
}

UNIT_TEST(files_directives_print_whatever_they_accept)
{
    char name[] = "a\033";
    struct directives directives = {
        .has_backslashes = true, .context = name, .look_up = look_up_name};
    uint64_t seed = 2;
    int escaped = 0;
    AUTO_BUFFER struct buffer format = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO(capture_close) struct capture capture;
        capture_open(&capture);
        random_text(&seed, "%%%nn-09\\t", 8, &format);
        assert_int_equal(directives_print(&directives, buffer_text(&format), NULL, NULL),
                         directives_print(&directives, buffer_text(&format), &capture.out, NULL));
        fflush(capture.out.stream);
        assert_null(memchr(capture.text, '\033', capture.length));
        escaped += strstr(capture.text, "a\\x1b") != NULL;
    }
    assert_true(escaped > 0);
}

UNIT_TEST(files_find_expressions_are_trees_or_errors)
{
    static const char *const vocabulary[] = {
        "(",         ")",
        "!",         "-o",
        "-a",        "-name",
        "-size",     "-type",
        "-perm",     "-mmin",
        "-maxdepth", "-print",
        "-true",     "-empty",
        "-L",        "/",
        "+1M",       "-5",
        "f,",        "f,d",
        "",          "99999999999999999999",
        "/111",
    };
    uint64_t seed = 3;
    int parsed = 0;
    for (int round = 0; round < 10 * PROPERTY_ROUNDS; round++) {
        const char *words[8] = {0};
        for (size_t i = random_below(&seed, ARRAY_LENGTH(words)); i-- > 0;)
            words[i] = vocabulary[random_below(&seed, ARRAY_LENGTH(vocabulary))];
        AUTO(find_expression_free) struct find_expression expression = {0};
        struct error err = {0};
        if (find_expression_parse(words, &expression, &err) < 0) {
            assert_int_equal(err.status, STATUS_USAGE);
            continue;
        }
        parsed++;
        assert_true(expression.paths.count > 0);
        assert_int_equal(expression.root, expression.count - 1);
        for (size_t i = 0; i < expression.count; i++)
            if (expression.items[i].kind <= FIND_NOT)
                assert_true(MAX(expression.items[i].left, expression.items[i].right) < i);
    }
    assert_true(parsed > PROPERTY_ROUNDS);
}

UNIT_TEST(files_find_nesting_is_bounded)
{
    const char *words[FIND_NESTING_MAX + 2] = {[FIND_NESTING_MAX] = "-true"};
    for (size_t i = 0; i < FIND_NESTING_MAX; i++)
        words[i] = "!";
    AUTO(find_expression_free) struct find_expression too_deep = {0};
    AUTO(find_expression_free) struct find_expression deepest = {0};
    assert_int_equal(find_expression_parse(words, &too_deep, NULL), -EINVAL);
    assert_int_equal(find_expression_parse(words + 1, &deepest, NULL), 0);
}

/* With no letters in the text, -i changes only the way: a regular expression, not memmem(). */
UNIT_TEST(files_fixed_patterns_match_alike_either_way)
{
    uint64_t seed = 4;
    int matched = 0;
    AUTO_BUFFER struct buffer pattern = {0};
    AUTO_BUFFER struct buffer line = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_text(&seed, "11 .*[]\\^$+(", 2, &pattern);
        random_text(&seed, "11 .*[]\\^$+(", 30, &line);
        struct span spans[2] = {0};
        bool found[2];
        for (int way = 0; way < 2; way++) {
            AUTO(matcher_free)
            struct matcher matcher = {
                .syntax = PATTERN_FIXED, .ignores_case = way, .whole_words = round % 2};
            assert_int_equal(matcher_add(&matcher, buffer_text(&pattern), NULL), 0);
            found[way] = matcher_find(&matcher, buffer_text(&line), line.length, 0, &spans[way]);
        }
        assert_int_equal(found[0], found[1]);
        assert_memory_equal(&spans[0], &spans[1], sizeof(*spans));
        matched += found[0];
    }
    assert_in_range(matched, 1, PROPERTY_ROUNDS - 1);
}

UNIT_TEST(files_a_long_line_is_accepted_as_glibc_would)
{
    uint64_t seed = 5;
    AUTO_BUFFER struct buffer pattern = {0};
    AUTO_BUFFER struct buffer end = {0};
    int compared = 0;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_text(&seed, "aabB.**+?|()\\\\^$<[]", 6, &pattern);
        random_text(&seed, "aabB )*\n", 8, &end);
        AUTO(matcher_free)
        struct matcher matcher = {.syntax = round % 2, .ignores_case = round % 3 == 0};
        if (matcher_add(&matcher, buffer_text(&pattern), NULL) < 0 || !matcher.items->has_anywhere)
            continue;
        AUTO_FREE char *line = xasprintf("%*s", round % 5 < 2 ? 1024 : -1024, buffer_text(&end));
        assert_int_equal(matcher_accepts(&matcher, line, 1024),
                         re_search(&matcher.items->regex, line, 1024, 0, 1024, NULL) >= 0);
        compared++;
    }
    assert_true(compared > PROPERTY_ROUNDS / 10);
}
