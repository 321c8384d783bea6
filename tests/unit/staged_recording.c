#include "staged_recording.h"

#include "unit.h"

void staged_open(struct staged *staged, uint64_t max_bytes)
{
    *staged = (struct staged){
        .path = "/tmp/cgdbg-unit-XXXXXX",
        .time_usec = STAGED_START_USEC,
        .boot_id = "first",
        .name = {.name = (char *)"api", .runtime = (char *)"docker", .id = (char *)"1d"},
        .run = {.state = (char *)"running",
                .host_pid = figure_of(4711),
                .start_ticks = figure_of(1)},
        .level = {.cgroup = (char *)"/api",
                  .quota_usec = figure_of(50000),
                  .period_usec = figure_of(100000)},
    };
    staged->run.sample.age_usec = figure_of(3600 * USEC_PER_SEC);
    staged->run.sample.cpu.cgroup = staged->level.cgroup;
    staged->run.sample.cpu.levels.items = &staged->level;
    staged->run.sample.cpu.levels.count = 1;
    assert_non_null(mkdtemp(staged->path));
    assert_int_equal(archive_files_open(&staged->files, NULL, staged->path, max_bytes, NULL), 0);
}

static void advance(struct figure *counter, uint64_t step)
{
    *counter = figure_of(counter->value + step);
}

static void add_round(struct staged *staged)
{
    struct sample *sample = &staged->run.sample;
    advance(&sample->monotonic_usec, STAGED_INTERVAL_USEC);
    advance(&sample->age_usec, STAGED_INTERVAL_USEC);
    advance(&sample->cpu.usage_usec, STAGED_INTERVAL_USEC / 2);
    advance(&staged->level.usage_usec, STAGED_INTERVAL_USEC / 2);
    advance(&staged->level.periods, 50);
    advance(&staged->level.throttled_periods, staged->is_throttled ? 40 : 0);
    advance(&staged->level.throttled_usec, staged->is_throttled ? 2 * USEC_PER_SEC : 0);
    staged->time_usec += STAGED_INTERVAL_USEC;
    if (staged->starts_file)
        staged->rounds = 0;
    bool is_key = staged->rounds++ % STAGED_ROUNDS_PER_CHUNK == 0;
    frame_begin(&staged->writer,
                (struct frame_head){.time_usec = figure_of(staged->time_usec),
                                    .interval_usec = figure_of(STAGED_INTERVAL_USEC),
                                    .is_round = figure_of(true),
                                    .boot_id = is_key ? (char *)staged->boot_id : NULL});
    frame_add_run(&staged->writer, &staged->written, &staged->name, &staged->run);
    if (staged->limit_event)
        frame_add_event(&staged->writer,
                        &(struct recorded_event){.time_usec = figure_of(staged->time_usec),
                                                 .kind = (char *)EVENT_LIMIT,
                                                 .summary = (char *)staged->limit_event,
                                                 .of = staged->name});
    AUTO_BUFFER struct buffer frame = {0};
    assert_int_equal(frame_end(&staged->writer, &frame), 0);
    enum frame_place place = staged->starts_file ? FRAME_STARTS_FILE
                             : is_key            ? FRAME_IS_KEY
                                                 : FRAME_FOLLOWS;
    /* Syncing hundreds of files would take seconds. */
    staged->files.sync_usec = 0;
    assert_int_equal(archive_files_add_frame(&staged->files, &frame, staged->time_usec, place), 0);
    staged->starts_file = false;
    staged->limit_event = NULL;
}

uint64_t staged_add_rounds(struct staged *staged, unsigned count)
{
    while (count-- > 0)
        add_round(staged);
    return staged->time_usec;
}

void staged_restart(struct staged *staged)
{
    staged->writer.number = 0;
    staged->starts_file = true;
}

const struct recording *staged_read(struct staged *staged)
{
    recording_close(&staged->recording);
    assert_int_equal(recording_open(NULL, staged->path, &staged->recording, NULL), 0);
    return &staged->recording;
}

void staged_remove(struct staged *staged)
{
    const struct recording *recording = staged_read(staged);
    VEC_FOREACH (file, &recording->samples)
        unlinkat(recording->fd, file->name, 0);
    VEC_FOREACH (file, &recording->deaths)
        unlinkat(recording->fd, file->name, 0);
    unlinkat(recording->fd, RECORDING_LOCK_NAME, 0);
    rmdir(staged->path);
    recording_close(&staged->recording);
    archive_files_close(&staged->files);
    frame_writer_free(&staged->writer);
    written_run_free(&staged->written);
}
