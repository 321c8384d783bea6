#include "unit.h"

#include "base/reply.h"

struct message {
    uint64_t number;
    struct pid_list pids;
    const char *text;
};

static bool take_message(struct reply_reader *reader, struct message *message)
{
    REPLY_TAKE(reader, &message->number);
    REPLY_TAKE_VEC(reader, &message->pids);
    message->text = reply_take_text(reader);
    return !reader->has_failed;
}

UNIT_TEST(reply_reads_back_whole_fails_when_cut_and_stays_in_bounds_when_damaged)
{
    uint64_t seed = 16;
    size_t refused = 0;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_text(&seed, NULL, 20, &text);
        struct message sent = {.number = random_next(&seed),
                               .text = random_below(&seed, 4) ? buffer_text(&text) : NULL};
        for (size_t left = random_below(&seed, 5); left > 0; left--)
            VEC_PUSH(&sent.pids, (pid_t)random_below(&seed, 1 << 22));
        AUTO_BUFFER struct buffer reply = {0};
        REPLY_ADD(&reply, &sent.number);
        REPLY_ADD_VEC(&reply, &sent.pids);
        reply_add_text(&reply, sent.text);

        struct message got = {0};
        struct reply_reader reader = {.reply = &reply};
        assert_true(take_message(&reader, &got));
        assert_int_equal(reader.offset, reply.length);
        assert_int_equal(got.number, sent.number);
        assert_int_equal(got.pids.count, sent.pids.count);
        for (size_t i = 0; i < MIN(got.pids.count, sent.pids.count); i++)
            assert_int_equal(got.pids.items[i], sent.pids.items[i]);
        assert_int_equal(!got.text, !sent.text);
        assert_string_equal(got.text ?: "", sent.text ?: "");

        struct buffer cut = {.data = reply.data, .length = random_below(&seed, reply.length)};
        assert_false(take_message(&(struct reply_reader){.reply = &cut}, &got));
        assert_null(got.text);

        reply.data[random_below(&seed, reply.length)] = (char)random_next(&seed);
        reader = (struct reply_reader){.reply = &reply};
        refused += !take_message(&reader, &got);
        assert_true(reader.offset <= reply.length);
        assert_true(!got.text || got.text + strlen(got.text) < reply.data + reply.length);
        pid_list_free(&sent.pids);
        pid_list_free(&got.pids);
    }
    assert_true(refused > 0);
}

UNIT_TEST(reply_refuses_a_field_of_another_size_and_all_that_follow)
{
    AUTO_BUFFER struct buffer reply = {0};
    REPLY_ADD(&reply, &(uint64_t){1});
    reply_add_text(&reply, "text");
    struct reply_reader reader = {.reply = &reply};
    uint32_t narrow = 7;
    assert_false(REPLY_TAKE(&reader, &narrow));
    assert_int_equal(narrow, 7);
    assert_null(reply_take_text(&reader));
}
