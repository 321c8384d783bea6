#include "unit.h"

#include <jansson.h>

#include "output/escape.h"
#include "output/record.h"
#include "output/table.h"

static void assert_escapes_to(const char *text, const char *expected)
{
    AUTO_BUFFER struct buffer escaped = {0};
    escape_text(&escaped, text, strlen(text));
    assert_string_equal(escaped.data, expected);
}

UNIT_TEST(escaping_covers_controls_bad_utf8_and_reordering)
{
    assert_escapes_to("a\nb\r\t\033[2J\177", "a\\nb\\r\\t\\x1b[2J\\x7f");
    assert_escapes_to("\302\233", "\\xc2\\x9b");          /* CSI, a C1 control */
    assert_escapes_to("\233\300\257", "\\x9b\\xc0\\xaf"); /* stray, and overlong */
    assert_escapes_to("\355\240\200", "\\xed\\xa0\\x80"); /* a surrogate */
    assert_escapes_to("\342\200\217", "\\xe2\\x80\\x8f"); /* right-to-left mark */
    assert_escapes_to("\346\227\245 \303\251", "\346\227\245 \303\251");
    assert_int_equal(text_width("\346\227\245e\314\201", 6), 3);
    assert_int_equal(text_fit("a\346\227\245", 4, 2), 1);
}

UNIT_TEST(any_bytes_escape_to_one_safe_line_and_to_valid_json)
{
    uint64_t seed = 2;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_text(&seed, round % 2 ? NULL : "a\"\\\n\302\233\342\200\256\360\237", 24, &text);
        AUTO_BUFFER struct buffer once = {0};
        AUTO_BUFFER struct buffer twice = {0};
        AUTO_BUFFER struct buffer quoted = {0};
        escape_text(&once, text.data, text.length);
        escape_text(&twice, once.data, once.length);
        assert_string_equal(once.data, twice.data);
        for (size_t i = 0; i < once.length; i++)
            assert_true((uint8_t)once.data[i] >= ' ' && once.data[i] != '\177');
        /* jansson is the judge of UTF-8 here. */
        json_auto_t *valid = json_string(once.data);
        assert_non_null(valid);

        escape_json(&quoted, text.data, text.length);
        json_auto_t *parsed = json_loads(quoted.data, JSON_DECODE_ANY, NULL);
        json_auto_t *original = json_string(text.data);
        assert_non_null(parsed);
        assert_true(!original || json_equal(original, parsed));
    }
}

static char *render_table(bool json, bool *has_unknowns)
{
    static const struct column columns[] = {
        {.key = "name", .header = "NAME"},
        {.key = "limit_bytes", .header = "LIMIT", .right = true},
        {.key = "id"},
        {.key = "cpu_pct", .header = "CPU%", .right = true},
        {0},
    };
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    AUTO(output_free) struct output out = {0};
    output_init(&out, stream, json, COLOR_AUTO);
    struct table table;
    table_begin(&table, &out, NULL, columns);
    table_add(&table, (struct value[]){value_text("a\nb"), value_uint(256 * MIB), value_int(-1),
                                       value_real(12.5)});
    table_add(&table, (struct value[]){value_text("\346\227\245"), value_figure(UNLIMITED_FIGURE),
                                       NO_VALUE, value_real(NAN)});
    table_end(&table);
    *has_unknowns = out.has_unknowns;
    fclose(stream);
    return text;
}

static char *render_records(bool json)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    AUTO(output_free) struct output out = {0};
    output_init(&out, stream, json, COLOR_AUTO);
    record_single(&out, "before", value_uint(1));
    record_begin_listing(&out);
    record_field(&out, "limit_bytes", value_uint(MIB));
    record_end(&out);
    output_line(&out, "a sentence");
    record_single(&out, "after", value_uint(2));
    fclose(stream);
    return text;
}

UNIT_TEST(the_text_shows_only_records_that_are_listings)
{
    AUTO_FREE char *text = render_records(false);
    assert_string_equal(text, "limit              1MiB\na sentence\n");
    AUTO_FREE char *json = render_records(true);
    assert_string_equal(json, "{\"before\":1}\n{\"limit_bytes\":1048576}\n{\"after\":2}\n");
}

UNIT_TEST(one_table_gives_aligned_text_and_raw_json)
{
    bool has_unknowns = false;
    AUTO_FREE char *text = render_table(false, &has_unknowns);
    assert_string_equal(text, "NAME   LIMIT  CPU%\n"
                              "a\\nb  256MiB  12.5\n"
                              "\346\227\245       max     ?\n");
    assert_true(has_unknowns);
    AUTO_FREE char *json = render_table(true, &has_unknowns);
    assert_string_equal(
        json,
        "[{\"name\":\"a\\nb\",\"limit_bytes\":268435456,\"id\":-1,\"cpu_pct\":12.5},"
        "{\"name\":\"\346\227\245\",\"limit_bytes\":\"max\",\"id\":null,\"cpu_pct\":null}]\n");
    assert_true(has_unknowns);
}
