#include "unit.h"

#include "base/alloc.h"
#include "base/text.h"
#include "cli/options.h"

static const struct option_spec options[] = {
    {'a', "all", NULL, ""},
    {'n', "lines", "N", ""},
    {LONG_ONLY, "link", NULL, ""},
    {0},
};

static bool is_signal(const char *word)
{
    return text_is_number(word + 1);
}

/* Gives "a n=5 | operand operand", or the error. */
static char *parse(unsigned flags, const char *line)
{
    const struct applet applet = {
        .options = options, .max_operands = 3, .is_operand = is_signal, .flags = flags};
    struct error err = {0};
    AUTO(options_free) struct invocation call = {.applet = &applet, .err = &err};
    AUTO_FREE char *copy = xstrdup(line);
    char *words[32] = {0};
    char *cursor = copy;
    for (size_t i = 0; (words[i] = text_next_word(&cursor)); i++)
        continue;
    if (options_parse(&call, words) < 0) {
        assert_int_equal(err.status, STATUS_USAGE);
        return xstrdup(err.message);
    }
    struct buffer shown = {0};
    VEC_FOREACH (option, &call.options)
        buffer_printf(&shown, "%c%s%s ", option->key == LONG_ONLY ? 'L' : option->key,
                      option->value ? "=" : "", option->value ?: "");
    buffer_add_text(&shown, call.settings.json ? "json |" : "|");
    VEC_FOREACH (operand, &call.operands)
        buffer_join(&shown, " ", *operand);
    return buffer_take(&shown);
}

static void assert_parses(unsigned flags, const char *line, const char *expected)
{
    AUTO_FREE char *shown = parse(flags, line);
    assert_string_equal(shown, expected);
}

UNIT_TEST(options_follow_the_gnu_conventions)
{
    assert_parses(0, "-an5 x --lines=6 --line 7 -n -1", "a n=5 n=6 n=7 n=-1 | x");
    assert_parses(0, "x --json - -- --link", "json | x - --link");
    assert_parses(0, "-9 --link", "L | -9");
    assert_parses(APPLET_RUNS_PROGRAM, "-a ls -n --json", "a | ls -n --json");
}

UNIT_TEST(options_that_are_wrong_are_named)
{
    assert_parses(0, "-az", "unknown option '-z'");
    assert_parses(0, "--lin", "'--lin' could be --lines or --link");
    assert_parses(0, "--all=1", "--all takes no value");
    assert_parses(0, "-n", "-n needs N");
    assert_parses(0, "1 2 3 4", "unexpected argument '4'");
    assert_parses(0, "--color=pink", "--color takes auto, always or never, not 'pink'");
}

UNIT_TEST(options_of_any_shape_parse_or_are_a_usage_error)
{
    uint64_t seed = 3;
    int parsed = 0;
    AUTO_BUFFER struct buffer line = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_text(&seed, "---  anl=9\377", 30, &line);
        AUTO_FREE char *shown = parse(0, line.data);
        parsed += strchr(shown, '|') != NULL;
    }
    assert_in_range(parsed, 1, PROPERTY_ROUNDS - 1);
}
