#include "unit.h"

#include <time.h>

#include "applets/diagnose/common/charts.h"
#include "applets/diagnose/common/time_axis.h"
#include "applets/diagnose/timeline/draw.h"
#include "base/alloc.h"
#include "base/text.h"
#include "output/escape.h"

#define START_USEC (UINT64_C(1767225600) * USEC_PER_SEC) /* 2026-01-01, in UTC */
#define AT(seconds) (START_USEC + (seconds)*USEC_PER_SEC)

enum {
    DAY = 86400,
    INTERVAL = 5,
};

static struct history history_of(uint64_t seconds)
{
    return (struct history){.of.name = xstrdup("api"),
                            .since_usec = AT(0),
                            .until_usec = AT(seconds),
                            .interval_usec = INTERVAL * USEC_PER_SEC};
}

/* Samples that cover the time between the two. */
static void add_points(struct history *history, uint64_t from, uint64_t to, double cpu_pct)
{
    for (uint64_t second = from + INTERVAL; second <= to; second += INTERVAL)
        VEC_PUSH(&history->points, {.time_usec = AT(second) - 1,
                                    .length_usec = history->interval_usec - 1,
                                    .cpu_pct = cpu_pct,
                                    .pids = 1,
                                    .quota_cores = INFINITY});
}

static void add_event(struct history *history, const char *kind, uint64_t second, uint64_t length)
{
    VEC_PUSH(&history->events, {.time_usec = figure_of(AT(second)),
                                .kind = xstrdup(kind),
                                .length_usec = figure_of(length * USEC_PER_SEC)});
}

/* The caller frees it. */
static char *drawn(const struct history *history, size_t width, bool is_ascii)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    struct output out = {.stream = stream};
    draw_timeline(&out, history, width, is_ascii);
    output_free(&out);
    fclose(stream);
    return text;
}

UNIT_TEST(zero_unknown_a_gap_and_a_stopped_container_each_look_different)
{
    AUTO(history_free) struct history history = history_of(200);
    add_event(&history, EVENT_START, 20, 0);
    add_points(&history, 20, 50, 0);
    add_points(&history, 50, 70, NAN);
    add_points(&history, 70, 90, 0.001);
    add_event(&history, EVENT_GAP, 90, 30);
    add_points(&history, 120, 150, 100);
    add_event(&history, EVENT_EXIT, 160, 0);
    add_event(&history, EVENT_GAP, 170, 10);
    AUTO_FREE char *text = drawn(&history, 30, true);
    assert_non_null(strstr(text, "|xx___??..///###?x/xx\n"));
    assert_non_null(strstr(text, "events   S      G      XG\n"));
}

UNIT_TEST(one_sample_of_a_day_shows_at_its_full_height_in_any_width)
{
    uint64_t seed = 21;
    AUTO(history_free) struct history history = history_of(DAY);
    add_points(&history, 0, DAY, 1);
    for (int round = 0; round < 10; round++) {
        struct history_point *spike =
            &history.points.items[random_below(&seed, history.points.count)];
        spike->cpu_pct = 200;
        AUTO(charts_free) struct charts charts = {0};
        charts_make(&history, 10 + random_below(&seed, 300), &charts);
        const struct series *cpu = &charts.items[0].series[0];
        size_t high = 0;
        for (size_t i = 0; i < charts.columns; i++)
            high += cpu->cells[i].value != 1;
        assert_in_range(high, 1, 2);
        assert_real(cpu->cells[charts_column_at(&charts, spike->time_usec)].value, 200);
        assert_real(cpu->top, 200);
        assert_int_equal(cpu->peak_usec, spike->time_usec);
        spike->cpu_pct = 1;
    }
}

UNIT_TEST(a_timeline_fits_80_columns_whatever_its_figures_and_times)
{
    static const double figures[] = {0, 1e-9, 1, 99.96, 1023.9, 1048575, 1e12, 1e19, NAN, INFINITY};
    uint64_t seed = 22;
    for (int round = 0; round < 200; round++) {
        uint64_t seconds = 1 + random_below(&seed, (size_t)1 << random_below(&seed, 28));
        AUTO(history_free) struct history history = history_of(seconds);
        for (int i = 0; i < 5; i++) {
            double figure = figures[random_below(&seed, ARRAY_LENGTH(figures))];
            /* In no order and beyond the span, as after the clock was set. */
            VEC_PUSH(&history.points, {.time_usec = AT(random_below(&seed, 2 * seconds)),
                                       .length_usec = random_below(&seed, seconds * USEC_PER_SEC),
                                       .working_set_bytes = figure,
                                       .limit_bytes = figures[random_below(&seed, 7)],
                                       .sent_bytes_per_sec = fmin(figure, 1e11)});
            add_event(&history, i % 2 ? EVENT_GAP : EVENT_EXIT, random_below(&seed, 2 * seconds),
                      random_below(&seed, seconds));
        }
        AUTO_FREE char *text = drawn(&history, 80, round % 2);
        for (char *cursor = text, *line; (line = text_next_line(&cursor));)
            if (text_width(line, strlen(line)) > 80)
                fail_msg("too wide: %s", line);
    }
}
