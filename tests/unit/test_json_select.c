#include "unit.h"

#include "runtime/runtime.h"

static const struct json_member members[] = {
    {.key = "pid"},
    {"config", (const struct json_member[]){{.key = "user"}, {0}}},
    {.key = "paths"},
    {0},
};

static const char STATE[] = "{\"id\": \"a\\\\\", \"pids\": 1, \"note\": \"\\\"pid\\\": 2, }]\", "
                            "\"deep\": [{\"pid\": 3}, []],\n"
                            " \"pid\" : 4, \"config\": {\"seccomp\": {\"user\": 5}, \"user\": [6, "
                            "\"]\"]}, \"none\": null,\n"
                            " \"paths\": {\"cpu\": \"/a\"}, \"last\": true}";

UNIT_TEST(selection_keeps_the_named_members_and_no_lookalikes)
{
    AUTO_BUFFER struct buffer selected = {0};
    assert_true(json_select(STATE, members, &selected));
    assert_string_equal(
        selected.data,
        "{\"pid\" : 4,\"config\": {\"user\": [6, \"]\"]},\"paths\": {\"cpu\": \"/a\"}}");
    assert_true(json_select(" { } ", members, &selected));
    assert_string_equal(selected.data, "{}");
    assert_false(json_select("[1]", members, &selected));
}

UNIT_TEST(a_file_cut_short_gives_no_partial_selection)
{
    size_t needed = strstr(STATE, " \"last\"") - STATE;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer selected = {0};
    for (size_t length = 0; length < sizeof(STATE); length++) {
        buffer_set_length(&text, 0);
        buffer_add(&text, STATE, length);
        assert_int_equal(json_select(buffer_text(&text), members, &selected), length >= needed);
    }
}

static void assert_same_member(const json_t *whole, const json_t *part, const char *key)
{
    const json_t *expected = json_object_get(whole, key);
    const json_t *actual = json_object_get(part, key);
    assert_true(expected ? json_equal(expected, actual) : !actual);
}

UNIT_TEST(a_selection_agrees_with_a_whole_parse)
{
    uint64_t seed = 11;
    size_t compared = 0;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer selected = {0};
    for (int round = 0; round < 5 * PROPERTY_ROUNDS; round++) {
        random_damage(&seed, STATE, &text);
        bool is_selected = json_select(buffer_text(&text), members, &selected);
        json_auto_t *whole = json_loads(buffer_text(&text), JSON_REJECT_DUPLICATES, NULL);
        if (!json_is_object(whole))
            continue;
        assert_true(is_selected);
        json_auto_t *part = json_loads(selected.data, 0, NULL);
        assert_non_null(part);
        assert_same_member(whole, part, "pid");
        assert_same_member(whole, part, "paths");
        assert_same_member(json_object_get(whole, "config"), json_object_get(part, "config"),
                           "user");
        compared++;
    }
    assert_true(compared > 100);
}
