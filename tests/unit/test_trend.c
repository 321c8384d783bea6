#include "unit.h"

#include "diagnose/trend.h"

enum {
    BASE = 1000000,
};

static struct trend trend_with(uint64_t (*value_at)(uint64_t usec, uint64_t period),
                               uint64_t period, uint64_t phase)
{
    struct course course = {0};
    for (uint64_t tick = 0; tick <= WINDOW_TICKS; tick++) {
        uint64_t usec = phase + tick * 3 * USEC_PER_SEC / WINDOW_TICKS;
        course_add(&course, usec, figure_of(BASE + value_at(usec, period)));
    }
    struct trend trend = trend_of(&course, 1);
    VEC_FREE(&course.points);
    return trend;
}

/* Each gains 1,000 a second while it rises. */
static uint64_t staircase(uint64_t usec, uint64_t period)
{
    return (usec - usec % period) / 1000;
}

static uint64_t sawtooth(uint64_t usec, uint64_t period)
{
    return usec % period / 1000;
}

UNIT_TEST(a_leak_in_steps_of_up_to_a_second_is_steady_whenever_the_window_starts)
{
    uint64_t seed = 20;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        uint64_t period = 1000 + random_below(&seed, USEC_PER_SEC - 1000);
        struct trend trend = trend_with(staircase, period, random_below(&seed, 10 * USEC_PER_SEC));
        assert_true(trend.is_steady);
        assert_in_range((uint64_t)trend.rate, 660, 1340);
    }
}

UNIT_TEST(a_sawtooth_that_falls_within_the_window_is_not_steady)
{
    uint64_t seed = 20;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        uint64_t period = 400000 + random_below(&seed, 2500000);
        assert_false(
            trend_with(sawtooth, period, random_below(&seed, 10 * USEC_PER_SEC)).is_steady);
    }
}

UNIT_TEST(evidence_comes_back_from_a_worker_whole_and_a_cut_reply_is_refused)
{
    struct file_courses_evidence sent = {.problem = xstrdup("a problem"), .readings = figure_of(7)};
    for (uint64_t i = 0; i < 3; i++) {
        VEC_PUSH(&sent.courses, {.of = xstrdup(COURSE_FILE), .pid = figure_of(i)});
        course_add(&sent.courses.items[i], i, figure_of(10 * i));
    }
    AUTO_BUFFER struct buffer reply = {0};
    fields_add_to_reply(&reply, file_courses_evidence_fields(), &sent);
    fields_free(file_courses_evidence_fields(), &sent);
    for (size_t whole = reply.length, length = whole; length > 0; length--) {
        buffer_set_length(&reply, length);
        struct file_courses_evidence taken = {0};
        struct reply_reader reader = {.reply = &reply};
        fields_take_from_reply(&reader, file_courses_evidence_fields(), &taken);
        assert_int_equal(reader.has_failed, length < whole);
        if (length == whole) {
            assert_string_equal(taken.problem, "a problem");
            assert_null(taken.courses.items[2].path);
            assert_int_equal(taken.courses.items[2].points.items[0].value.value, 20);
        }
        fields_free(file_courses_evidence_fields(), &taken);
    }
}
