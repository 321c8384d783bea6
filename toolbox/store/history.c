#include "store/history.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sample/figures.h"
#include "store/replay.h"

struct history_point history_point_of(const struct window *window, uint64_t time_usec)
{
    const struct sample *moved = &window->moved;
    const struct cpu_level *level = cpu_throttling_level(&moved->cpu);
    bool has_io = !window->before.io.counters_problem;
    double throttled = figure_to_double(level->periods) == 0 ? 0 : cpu_throttled_pct(level);
    return (struct history_point){
        .time_usec = time_usec,
        .length_usec = window_usec(window),
        .cpu_pct = 100 * window_share(window, moved->cpu.usage_usec),
        .quota_cores = cpu_level_cores(cpu_tightest_level(&moved->cpu)),
        .throttled_pct = moved->cpu.problem ? NAN : throttled,
        .working_set_bytes = figure_to_double(moved->memory.working_set_bytes),
        .limit_bytes = figure_to_double(moved->memory.limit_bytes),
        .pids = figure_to_double(moved->pids.current),
        .read_bytes_per_sec =
            has_io ? window_rate(window, io_total(&moved->io, IO_READ_BYTES)) : NAN,
        .write_bytes_per_sec =
            has_io ? window_rate(window, io_total(&moved->io, IO_WRITE_BYTES)) : NAN,
        .received_bytes_per_sec = window_rate(window, moved->network.received_bytes),
        .sent_bytes_per_sec = window_rate(window, moved->network.sent_bytes),
        .cpu_pressure_pct = window_stall_pct(window, moved->pressure.cpu_some_usec),
        .memory_pressure_pct = window_stall_pct(window, moved->pressure.memory_some_usec),
        .io_pressure_pct = window_stall_pct(window, moved->pressure.io_some_usec),
    };
}

/* One of the containers that the name may mean. */
struct track {
    struct history history;
    struct window window;
    struct figure host_pid, start_ticks;
    uint64_t seen_usec;
    bool is_down;
};

struct reading {
    VEC_OF(struct track);
    struct history *whole; /* gets the events of all of them, and of the node */
    uint64_t last_round_usec;
    char *boot_id;
    bool has_break, has_too_many;
};

enum {
    TRACKS_MAX = 4096
};

static void reading_free(struct reading *reading)
{
    VEC_FOREACH (track, reading) {
        history_free(&track->history);
        window_free(&track->window);
    }
    free(reading->boot_id);
    VEC_FREE(reading);
}

/* NULL if there are too many. A short name matches each pod of a CronJob. */
static struct track *track_of(struct reading *reading, const struct recorded_name *name)
{
    VEC_FOREACH (track, reading)
        if (recorded_name_is_same(&track->history.of, name))
            return track;
    if (reading->count == TRACKS_MAX) {
        reading->has_too_many = true;
        return NULL;
    }
    struct track *track = VEC_ADD(reading);
    fields_copy(recorded_name_fields(), name, &track->history.of);
    return track;
}

static void add_point(struct reading *reading, const struct replayed_run *replayed, uint64_t time)
{
    const struct recorded *run = &replayed->run;
    struct track *track = track_of(reading, &replayed->name);
    if (!track)
        return;
    track->seen_usec = time;
    track->is_down = run->has_ended.value;
    if (sample_is_empty(&run->sample))
        return;
    if (track->host_pid.value != run->host_pid.value ||
        track->start_ticks.value != run->start_ticks.value)
        window_free(&track->window);
    track->host_pid = run->host_pid;
    track->start_ticks = run->start_ticks;
    struct sample sample = {0};
    fields_copy(sample_fields(), &run->sample, &sample);
    window_advance(&track->window, &sample);
    if (time >= reading->whole->since_usec)
        VEC_PUSH(&track->history.points, history_point_of(&track->window, time));
}

static void add_gap(struct history *history, uint64_t from_usec, uint64_t to_usec)
{
    from_usec = MAX(from_usec, history->since_usec);
    if (to_usec > from_usec)
        VEC_PUSH(&history->events, {.time_usec = figure_of(from_usec),
                                    .kind = xstrdup(EVENT_GAP),
                                    .summary = xasprintf("nothing was recorded for %s",
                                                         format_duration(to_usec - from_usec).text),
                                    .length_usec = figure_of(to_usec - from_usec)});
}

/* A rate over a gap would be a fair average, and would still be drawn as if it had been seen. */
static void note_round(struct reading *reading, const struct frame_head *head)
{
    struct history *whole = reading->whole;
    uint64_t time = head->time_usec.value, last = reading->last_round_usec;
    bool is_late =
        time > (last ?: whole->since_usec) + round_patience_usec(head->interval_usec.value);
    if (is_late || (last && reading->has_break)) {
        add_gap(whole, last, time);
        VEC_FOREACH (track, reading)
            window_free(&track->window);
    }
    if (reading->boot_id && !text_equal(reading->boot_id, head->boot_id) &&
        time >= whole->since_usec)
        VEC_PUSH(&whole->events, {.time_usec = head->time_usec,
                                  .kind = xstrdup(EVENT_REBOOT),
                                  .summary = xstrdup("the node has been rebooted")});
    string_replace(&reading->boot_id, head->boot_id);
    reading->last_round_usec = time;
    reading->has_break = false;
    whole->interval_usec = head->interval_usec.value;
}

static void take_frame(struct reading *reading, const struct frame_reader *frame, bool has_target)
{
    reading->has_break |= frame->follows_break;
    if (frame->head.is_round.value)
        note_round(reading, &frame->head);
    VEC_FOREACH (run, &frame->runs)
        add_point(reading, *run, frame->head.time_usec.value);
    VEC_FOREACH (event, &frame->events) {
        if (event->time_usec.value < reading->whole->since_usec)
            continue;
        fields_copy(recorded_event_fields(), event, VEC_ADD(&reading->whole->events));
        if (has_target && event->of.name)
            track_of(reading, &event->of);
    }
}

static int choose_track(struct reading *reading, const char *target_spec, struct track **chosen,
                        struct error *err)
{
    if (reading->has_too_many)
        return error_set(
            err, STATUS_NO_TARGET,
            "'%s' matches more than %d recorded containers; give a longer name or a shorter span",
            target_spec, TRACKS_MAX);
    struct candidate_names candidates = {0};
    VEC_FOREACH (track, reading)
        VEC_PUSH(&candidates, {&track->history.of,
                               !track->is_down && track->seen_usec >= reading->last_round_usec});
    const struct recorded_name *name;
    int result = candidates_choose(&candidates, target_spec, &name, err);
    if (result == 0 && !name)
        return error_set(err, STATUS_NO_TARGET,
                         "no container named '%s' was recorded from %s to %s; try an earlier "
                         "--since, or `cgdbg timeline` for all containers",
                         target_spec, format_moment(reading->whole->since_usec).text,
                         format_moment(reading->whole->until_usec).text);
    *chosen = result == 0 ? track_of(reading, name) : NULL;
    return result;
}

static void keep_own_events(struct history *history)
{
    size_t kept = 0;
    VEC_FOREACH (event, &history->events) {
        if (!event->of.name || recorded_name_is_same(&event->of, &history->of))
            history->events.items[kept++] = *event;
        else
            fields_free(recorded_event_fields(), event);
    }
    history->events.count = kept;
}

/* A start is written once the container's name is sure, and so after some later events. */
static void put_in_order(struct recorded_events *events)
{
    for (size_t i = 1; i < events->count; i++) {
        struct recorded_event event = events->items[i];
        size_t at = i;
        for (; at > 0 && text_equal(event.kind, EVENT_START) &&
               !text_equal(events->items[at - 1].kind, EVENT_CLOCK) &&
               events->items[at - 1].time_usec.value > event.time_usec.value;
             at--)
            events->items[at] = events->items[at - 1];
        events->items[at] = event;
    }
}

int history_load(const struct recording *recording, const char *target_spec, uint64_t since_usec,
                 uint64_t until_usec, struct history *history, struct error *err)
{
    *history = (struct history){.since_usec = since_usec, .until_usec = until_usec};
    AUTO(reading_free) struct reading reading = {.whole = history};
    AUTO_REPLAY struct replay replay = {0};
    /* The first window begins before the span does. */
    uint64_t lead_usec = round_patience_usec(RECORDING_INTERVAL_MAX_USEC);
    replay_open(&replay, recording, since_usec - MIN(since_usec, lead_usec), until_usec);
    if (target_spec)
        replay_want_target(&replay, target_spec);
    else
        replay_want_host(&replay);
    replay.frame.wants_all_events = !target_spec;
    bool is_covered = false;
    while (replay_next(&replay)) {
        take_frame(&reading, &replay.frame, target_spec);
        is_covered |= replay.frame.head.time_usec.value >= since_usec;
    }
    if (!is_covered || replay.problem.status)
        return replay_fail_uncovered(&replay, since_usec, until_usec, err);
    if (until_usec > reading.last_round_usec + round_patience_usec(history->interval_usec))
        add_gap(history, reading.last_round_usec, until_usec);

    put_in_order(&history->events);
    struct track *track = reading.items;
    int result = target_spec ? choose_track(&reading, target_spec, &track, err) : 0;
    if (result < 0 || !track)
        return result;
    history->of = track->history.of;
    history->points = track->history.points;
    track->history = (struct history){0};
    if (target_spec)
        keep_own_events(history);
    return 0;
}

void history_free(struct history *history)
{
    fields_free(recorded_name_fields(), &history->of);
    VEC_FREE(&history->points);
    recorded_events_free(&history->events);
    *history = (struct history){0};
}
