#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"
#include "output/escape.h"
#include "shell/candidates.h"
#include "shell/parser.h"
#include "unit.h"

#define SYNTAX "ab1 2\t\n\\'\"$?{},=|&;<>!#*[]()`~."

static void fields_of(const char *text, const struct variables *variables,
                      struct field_list *fields)
{
    AUTO(script_free) struct script script = {0};
    assert_int_equal(shell_parse(text, &script, NULL), 0);
    assert_int_equal(script.count, 1);
    assert_int_equal(script.items->count, 1);
    assert_int_equal(script.items->items->redirects.count, 0);
    VEC_FOREACH (word, &script.items->items->words)
        assert_int_equal(word_expand(word, variables, true, fields, NULL), 0);
}

UNIT_TEST(shell_quoting_reads_back_and_is_safe_to_show)
{
    uint64_t seed = 1;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < 3 * PROPERTY_ROUNDS; round++) {
        char quote = "\0'\""[round % 3];
        AUTO_BUFFER struct buffer line = {0};
        AUTO_BUFFER struct buffer shown = {0};
        AUTO(field_list_free) struct field_list fields = {0};
        random_text(&seed, round % 2 ? SYNTAX : NULL, 24, &text);
        buffer_printf(&line, "cat x%.1s", &quote);
        shell_quote(&line, text.data, text.length, quote);
        buffer_printf(&line, "%.1s", &quote);

        fields_of(line.data, &(struct variables){0}, &fields);
        assert_int_equal(fields.count, 2);
        assert_string_equal(fields.items[1].text + 1, buffer_text(&text));
        assert_null(fields.items[1].pattern);
        escape_text(&shown, line.data, line.length);
        assert_string_equal(shown.data, line.data);
    }
}

UNIT_TEST(shell_variables_never_become_syntax)
{
    uint64_t seed = 2;
    AUTO_BUFFER struct buffer value = {0};
    AUTO(variables_free) struct variables variables = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO(field_list_free) struct field_list fields = {0};
        random_text(&seed, SYNTAX, 24, &value);
        variable_set(&variables, "X", buffer_text(&value));
        fields_of("cat \"$X\" \"$X\"* $X", &variables, &fields);
        assert_string_equal(fields.items[1].text, buffer_text(&value));
        assert_null(fields.items[1].pattern);

        /* In a glob, the quoted part stands for itself alone. */
        AUTO_FREE char *longer = xasprintf("%s.log", buffer_text(&value));
        assert_int_equal(fnmatch(fields.items[2].pattern, longer, 0), 0);
        assert_int_equal(fnmatch(fields.items[2].pattern, "zzz", 0) == 0, value.length == 0);

        size_t index = 3;
        for (char *rest = value.data, *word; rest && (word = strsep(&rest, " \t\n"));)
            if (*word)
                assert_string_equal(fields.items[index++].text, word);
        assert_int_equal(fields.count, index);
    }
}

static void assert_well_formed(const struct script *script)
{
    VEC_FOREACH (pipeline, script) {
        assert_true(pipeline->count > 0);
        assert_true(pipeline != script->items || pipeline->condition == RUN_ALWAYS);
        VEC_FOREACH (stage, pipeline) {
            assert_true(stage->words.count > 0);
            assert_true(stage->kind != STAGE_HOST_LINE || stage->words.items->count == 1);
            VEC_FOREACH (redirect, &stage->redirects)
                assert_in_range(redirect->fd, 0, 2);
        }
    }
}

UNIT_TEST(shell_any_text_parses_or_is_explained)
{
    uint64_t seed = 3;
    int parsed = 0;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < 10 * PROPERTY_ROUNDS; round++) {
        AUTO(script_free) struct script script = {0};
        struct error err = {0};
        if (round % 2)
            random_text(&seed, SYNTAX, 12, &text);
        else
            random_damage(&seed, "X=$'\\x41' && ls -l \"$X\"/* 2>&1 >|'a b' | wc &>c || !id # d\n",
                          &text);
        if (shell_parse(buffer_text(&text), &script, &err) < 0) {
            assert_int_equal(err.status, STATUS_USAGE);
            continue;
        }
        assert_well_formed(&script);
        parsed++;
    }
    assert_true(parsed > PROPERTY_ROUNDS);
}

UNIT_TEST(shell_unfinished_text_asks_for_more)
{
    for (const char *const *text =
             STRINGS("a 'b\n", "a \"b\n", "a |\n", "a &&\n\n", "a \\\n", "a\\\n", "!a \\\n");
         *text; text++) {
        AUTO(script_free) struct script script = {0};
        assert_int_equal(shell_parse(*text, &script, NULL), SYNTAX_UNFINISHED);
    }
}

UNIT_TEST(shell_limits_are_errors)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO(script_free) struct script script = {0};
    for (int i = 0; i <= PIPELINE_STAGES_MAX; i++)
        buffer_join(&text, "|", "cat");
    assert_int_equal(shell_parse(text.data, &script, NULL), -EINVAL);

    AUTO(token_list_free) struct token_list tokens = {0};
    AUTO(variables_free) struct variables variables = {0};
    AUTO(field_list_free) struct field_list fields = {0};
    buffer_repeat(&text, 'x', SHELL_TEXT_MAX);
    assert_int_equal(shell_lex(text.data, &tokens, NULL), -EINVAL);
    variable_set(&variables, "X", text.data + text.length / 3);
    assert_int_equal(shell_lex("$X$X", &tokens, NULL), 0);
    assert_int_equal(word_expand(&tokens.items->word, &variables, true, &fields, NULL), -EINVAL);
}

UNIT_TEST(shell_candidates_extend_what_was_typed)
{
    char name[] = "gone";
    struct shell shell = {.applets = &(struct applet_set){0}, .target.container.name = name};
    uint64_t seed = 4;
    int offers = 0;
    AUTO_BUFFER struct buffer line = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO(candidates_free) struct candidates found = {0};
        random_damage(&seed, "cd 'a b' 2>&1 | watch -n 1 \"hi", &line);
        candidates_find(&shell, buffer_text(&line), &found);
        VEC_FOREACH (word, &found.words)
            assert_non_null(text_after(*word, found.typed));
        offers += found.words.count > 0;
    }
    assert_true(offers > 0);
}
