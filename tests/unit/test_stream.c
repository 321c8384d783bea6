#include "unit.h"

#include "output/stream.h"

enum {
    WIDE = 1
};

static void assert_stream(bool json, unsigned has, const char *expected)
{
    static const struct column first[] = {{.key = "name", .header = "NAME", .min_width = 6}, {0}};
    static const struct column rest[] = {
        {.key = "fd", .header = "FD", .min_width = 4, .right = true, .needs = WIDE},
        {.key = "by.pid"},
        {.key = "by.comm"},
        {.key = "args", .header = "ARGS"},
        {0},
    };
    char words[][4] = {"a", "b\n"};
    struct string_list args = {.items = (char *[]){words[0], words[1]}, .count = 2};
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    struct output out;
    output_init(&out, file, json, COLOR_NEVER);
    struct row_stream stream = {.out = &out, .has = has};
    stream_add_headers(&stream, first);
    stream_add_headers(&stream, rest);
    stream_end_line(&stream);
    stream_add(&stream, first, (struct value[]){value_text("é")});
    stream_add(&stream, rest,
               (struct value[]){value_int(-1), value_int(7), NO_VALUE, value_list(&args)});
    stream_end_line(&stream);
    output_free(&out);
    fclose(file);
    assert_string_equal(text, expected);
}

UNIT_TEST(stream_columns_drive_text_and_json)
{
    assert_stream(false, 0, "NAME   ARGS\né      a b\\n\n");
    assert_stream(false, WIDE, "NAME     FD ARGS\né        -1 a b\\n\n");
    assert_stream(
        true, 0,
        "{\"name\":\"é\",\"fd\":-1,\"by\":{\"pid\":7,\"comm\":null},\"args\":[\"a\",\"b\\n\"]}\n");
}
