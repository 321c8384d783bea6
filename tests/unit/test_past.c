#include "unit.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "diagnose/diagnosis.h"
#include "staged_recording.h"
#include "store/hindsight.h"
#include "store/history.h"
#include "store/past.h"

#define MINUTE_USEC (60 * USEC_PER_SEC)
#define ROUNDS_PER_HOUR 720U

static const struct recorded_event *event_of(const struct history *history, const char *kind)
{
    VEC_FOREACH (event, &history->events)
        if (text_equal(event->kind, kind))
            return event;
    return NULL;
}

UNIT_TEST(a_window_ends_at_the_last_round_and_is_rounded_to_whole_intervals)
{
    AUTO_STAGED struct staged staged;
    staged_open(&staged, GIB);
    uint64_t end = staged_add_rounds(&staged, 125);
    staged_add_rounds(&staged, 5);
    const struct {
        uint64_t asked_usec, given_seconds;
    } lengths[] = {
        {0, 0}, {1, 5}, {7 * USEC_PER_SEC, 5}, {8 * USEC_PER_SEC, 10}, {2 * MINUTE_USEC, 120}};
    for (size_t i = 0; i < ARRAY_LENGTH(lengths); i++) {
        AUTO_PAST struct past past = {0};
        assert_int_equal(past_load(staged_read(&staged), "api", end + 4 * USEC_PER_SEC,
                                   lengths[i].asked_usec, &past, NULL),
                         0);
        assert_int_equal(past.time_usec, end);
        assert_int_equal(window_usec(&past.items[0]->window),
                         lengths[i].given_seconds * USEC_PER_SEC);
    }
}

UNIT_TEST(a_whole_name_is_found_after_many_ids_that_begin_with_it)
{
    AUTO_STAGED struct staged staged;
    staged_open(&staged, GIB);
    for (int i = 0; i < 100; i++) {
        struct short_text id = short_text_of("db%062x", i);
        staged.name.name = staged.name.id = id.text;
        staged_add_rounds(&staged, 1);
    }
    staged.name.name = (char *)"db";
    staged.name.id = (char *)"1d";
    uint64_t end = staged_add_rounds(&staged, 30);
    AUTO(history_free) struct history history = {0};
    assert_int_equal(
        history_load(staged_read(&staged), "db", STAGED_START_USEC, end, &history, NULL), 0);
    assert_string_equal(history.of.name, "db");
}

UNIT_TEST(a_death_is_not_taken_for_that_of_a_name_within_its_id)
{
    AUTO_FREE char *own = recording_death_name(17, "web/db", "1d");
    AUTO_FREE char *other = recording_death_name(17, "api", "00db00");
    assert_true(recording_death_may_be_named(&(struct recording_file){.name = own}, "web/db"));
    assert_false(recording_death_may_be_named(&(struct recording_file){.name = own}, "db"));
    assert_false(recording_death_may_be_named(&(struct recording_file){.name = other}, "db"));
}

UNIT_TEST(a_reboot_is_a_gap_with_no_rate_across_it)
{
    AUTO_STAGED struct staged staged;
    staged_open(&staged, GIB);
    uint64_t last = staged_add_rounds(&staged, 20);
    staged.time_usec += 3 * MINUTE_USEC;
    staged.boot_id = "second";
    staged_restart(&staged);
    uint64_t end = staged_add_rounds(&staged, 20);

    AUTO(history_free) struct history history = {0};
    assert_int_equal(
        history_load(staged_read(&staged), "api", STAGED_START_USEC, end, &history, NULL), 0);
    assert_figure(event_of(&history, EVENT_GAP)->time_usec, last);
    assert_figure(event_of(&history, EVENT_GAP)->length_usec,
                  3 * MINUTE_USEC + STAGED_INTERVAL_USEC);
    assert_non_null(event_of(&history, EVENT_REBOOT));
    assert_int_equal(history.points.count, 40);
    assert_true(isnan(history.points.items[20].cpu_pct));
    assert_real(history.points.items[21].cpu_pct, 50);

    AUTO_PAST struct past past = {0};
    struct error err = {0};
    assert_int_equal(past_load(staged_read(&staged), "api", last + MINUTE_USEC, 1, &past, &err),
                     -ENODATA);
    assert_int_equal(err.status, STATUS_CANNOT_MEASURE);
    assert_non_null(strstr(err.message, "with a gap from"));
}

UNIT_TEST(after_the_clock_is_set_back_a_moment_means_the_later_of_the_two)
{
    AUTO_STAGED struct staged staged;
    staged_open(&staged, GIB);
    uint64_t end = staged_add_rounds(&staged, 60);
    staged.time_usec -= 3 * MINUTE_USEC + 1;
    staged.starts_file = staged.is_throttled = true;
    staged_add_rounds(&staged, 24);
    const struct {
        uint64_t back_usec, throttled;
    } moments[] = {{4 * MINUTE_USEC, 0}, {2 * MINUTE_USEC, 40}, {MINUTE_USEC / 2, 0}};
    for (size_t i = 0; i < ARRAY_LENGTH(moments); i++) {
        AUTO_PAST struct past past = {0};
        assert_int_equal(
            past_load(staged_read(&staged), "api", end - moments[i].back_usec, 1, &past, NULL), 0);
        assert_int_equal(window_usec(&past.items[0]->window), STAGED_INTERVAL_USEC);
        assert_figure(past.items[0]->window.moved.cpu.levels.items[0].throttled_periods,
                      moments[i].throttled);
    }
}

static void diagnose_at_end(struct staged *staged, struct incident_list *incidents,
                            struct diagnosis *diagnosis)
{
    AUTO_PAST struct past past = {0};
    assert_int_equal(past_load(staged_read(staged), "api", staged->time_usec, 1, &past, NULL), 0);
    past_take_incidents(&past, incidents);
    hindsight_add_courses(past.recording, past.time_usec, incidents);
    diagnose(incidents->items, NULL, diagnosis);
}

UNIT_TEST(a_trouble_is_traced_to_its_first_window_minutes_or_hours_back)
{
    static const unsigned lengths[] = {3, 100, ROUNDS_PER_HOUR - 4, 3 * ROUNDS_PER_HOUR + 77};
    for (size_t i = 0; i < ARRAY_LENGTH(lengths); i++) {
        AUTO_STAGED struct staged staged;
        staged_open(&staged, GIB);
        staged.is_throttled = true;
        staged.limit_event = "an earlier change";
        staged_add_rounds(&staged, 30);
        staged.is_throttled = false;
        uint64_t calm_until = staged_add_rounds(&staged, 400);
        staged.is_throttled = true;
        staged.limit_event = "its CPU limit changed";
        staged_add_rounds(&staged, lengths[i]);

        AUTO(incident_list_free) struct incident_list incidents = {0};
        AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
        diagnose_at_end(&staged, &incidents, &diagnosis);
        const struct finding *finding = diagnosis.findings.items;
        assert_string_equal(finding->code, "cpu_throttled");
        assert_figure(finding->began_usec, calm_until);
        assert_false(finding->may_be_older);
        assert_int_equal(finding->changes.count, 1);
        assert_true(text_ends_with(finding->changes.items[0], "Z its CPU limit changed"));
    }
}

/* 6 MiB a minute in a limit of 1 GiB: no window of seconds shows it. */
static enum severity growth_after(unsigned rounds_in_a_cycle, unsigned rounds)
{
    AUTO_STAGED struct staged staged;
    staged_open(&staged, GIB);
    struct memory_sample *memory = &staged.run.sample.memory;
    struct memory_level level = {
        .cgroup = (char *)"/api", .limit_bytes = figure_of(GIB), .reclaimable_bytes = figure_of(0)};
    memory->levels.items = &level;
    memory->levels.count = 1;
    memory->shmem_bytes = figure_of(0);
    for (unsigned round = 0; round < rounds; round++) {
        level.current_bytes = memory->anon_bytes =
            figure_of(400 * MIB + round % rounds_in_a_cycle * MIB / 2);
        staged_add_rounds(&staged, 1);
    }
    AUTO(incident_list_free) struct incident_list incidents = {0};
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    diagnose_at_end(&staged, &incidents, &diagnosis);
    VEC_FOREACH (finding, &diagnosis.findings)
        if (text_equal(finding->code, "memory_growth") && finding->severity != SEVERITY_INFO) {
            assert_non_null(strstr(finding->summary, "grows by 102KiB a second"));
            return finding->severity;
        }
    return SEVERITY_INFO;
}

UNIT_TEST(a_leak_of_an_hour_is_a_warning_and_a_sawtooth_of_that_slope_is_none)
{
    assert_int_equal(growth_after(UINT32_MAX, ROUNDS_PER_HOUR), SEVERITY_WARNING);
    assert_int_equal(growth_after(ROUNDS_PER_HOUR / 2, ROUNDS_PER_HOUR - 10), SEVERITY_INFO);
}

static uint64_t bytes_on_disk(const struct recording *recording,
                              const struct recording_files *files)
{
    uint64_t total = 0;
    struct stat status;
    VEC_FOREACH (file, files) {
        assert_int_equal(fstatat(recording->fd, file->name, &status, 0), 0);
        total += ((uint64_t)status.st_size + 4095) / 4096 * 4096;
    }
    return total;
}

UNIT_TEST(the_cap_holds_after_every_write_and_bundles_take_at_most_a_quarter)
{
    AUTO_STAGED struct staged staged;
    staged_open(&staged, ARCHIVE_MIN_BYTES);
    uint64_t seed = 21, most = 0;
    for (int round = 0; round < 120; round++) {
        staged_add_rounds(&staged, 1 + random_below(&seed, 30));
        AUTO_BUFFER struct buffer bundle = {0};
        AUTO_FREE char *name = recording_death_name(staged.time_usec, "../a b", "1d");
        buffer_repeat(&bundle, 'x', 1 + random_below(&seed, 80 * KIB));
        int result =
            round % 4 ? 0 : archive_files_add_death(&staged.files, &bundle, staged.time_usec, name);
        assert_true(result == 0 || (result == -EFBIG && bundle.length > 56 * KIB));
        const struct recording *recording = staged_read(&staged);
        uint64_t deaths = bytes_on_disk(recording, &recording->deaths);
        assert_in_range(deaths, 0, ARCHIVE_MIN_BYTES / 4);
        most = MAX(most, deaths + bytes_on_disk(recording, &recording->samples));
    }
    assert_in_range(most, ARCHIVE_MIN_BYTES * 3 / 4, ARCHIVE_MIN_BYTES);
    assert_true(staged.recording.samples.items[0].sequence > 0);
    AUTO_PAST struct past past = {0};
    assert_int_equal(past_load(&staged.recording, "api", staged.time_usec, 1, &past, NULL), 0);
}
