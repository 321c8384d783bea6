#include "store/replay.h"

#include <inttypes.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"

#define FILE_SPAN_MAX_USEC (RECORDING_FILE_USEC + 2 * RECORDING_INTERVAL_MAX_USEC)

enum {
    NAMES_LISTED_MAX = 8,
    FILES_SEARCHED_MAX = 8, /* for the nearest frame that can be read */
};

void replay_open(struct replay *replay, const struct recording *recording, uint64_t since_usec,
                 uint64_t until_usec)
{
    *replay =
        (struct replay){.recording = recording, .since_usec = since_usec, .until_usec = until_usec};
}

static bool matches_query(const void *query, const struct recorded_name *name)
{
    struct container container = recorded_name_as_container(name);
    return !name->is_host.value && query_match(query, &container) != MATCH_NONE;
}

static bool is_container(const void *unused, const struct recorded_name *name)
{
    (void)unused;
    return !name->is_host.value;
}

static bool is_same(const void *wanted, const struct recorded_name *name)
{
    return recorded_name_is_same(wanted, name);
}

static bool is_host(const void *unused, const struct recorded_name *name)
{
    return !is_container(unused, name);
}

void replay_want_target(struct replay *replay, const char *target_spec)
{
    replay->query = query_parse(target_spec);
    replay->frame.clue = replay->clue = query_clue(&replay->query);
    replay->frame.wants = matches_query;
    replay->frame.context = &replay->query;
}

void replay_want_containers(struct replay *replay)
{
    replay->frame.wants = is_container;
}

void replay_want_host(struct replay *replay)
{
    replay->frame.wants = is_host;
    replay->frame.clue = HOST_NAME;
}

void replay_want_same(struct replay *replay, const struct recorded_name *name)
{
    replay->frame.wants = is_same;
    replay->frame.context = name;
    replay->frame.clue = name->name;
}

static bool may_cover(const struct replay *replay, size_t index)
{
    const struct recording_files *files = &replay->recording->samples;
    uint64_t start = files->items[index].time_usec, end = start + FILE_SPAN_MAX_USEC;
    /* A next file that starts earlier follows a clock that was set back, and says nothing. */
    if (index + 1 < files->count &&
        files->items[index + 1].time_usec >= start + RECORDING_FILE_USEC)
        end = MIN(end, files->items[index + 1].time_usec + USEC_PER_SEC);
    return start <= replay->until_usec && end >= replay->since_usec;
}

static void load_file(struct replay *replay, size_t index)
{
    struct error err = {0};
    int result = recording_read_file(
        replay->recording, replay->recording->samples.items[index].name, &replay->contents, &err);
    /* The recorder may just have deleted it. */
    if (result < 0 && result != -ENOENT && !replay->problem.status)
        replay->problem = err;
    const char *bytes = buffer_text(&replay->contents);
    replay->rest = (struct wire){bytes, bytes + (result < 0 ? 0 : replay->contents.length)};
}

bool replay_next(struct replay *replay)
{
    const struct recording_files *files = &replay->recording->samples;
    for (;;) {
        while (frame_read_next(&replay->frame, &replay->rest)) {
            uint64_t time = replay->frame.head.time_usec.value;
            if (time > replay->until_usec)
                break;
            if (time >= replay->since_usec)
                return true;
        }
        while (replay->next_file < files->count && !may_cover(replay, replay->next_file))
            replay->next_file++;
        replay->rest = (struct wire){0};
        if (replay->next_file == files->count)
            return false;
        load_file(replay, replay->next_file++);
    }
}

void replay_close(struct replay *replay)
{
    frame_reader_free(&replay->frame);
    buffer_free(&replay->contents);
    free(replay->clue);
    *replay = (struct replay){0};
}

struct short_text format_moment(uint64_t usec)
{
    time_t seconds = (time_t)(usec / USEC_PER_SEC);
    struct tm local;
    struct short_text text = {0};
    if (localtime_r(&seconds, &local))
        strftime(text.text, sizeof(text.text), "%F %T", &local);
    return text;
}

struct nearest_rounds replay_find_nearest(const struct recording *recording, uint64_t usec)
{
    const struct recording_files *files = &recording->samples;
    AUTO_REPLAY struct replay replay = {.recording = recording};
    struct nearest_rounds found = {0};
    size_t later = 0;
    while (later < files->count && files->items[later].time_usec <= usec)
        later++;
    for (size_t step = 0; step < 2 * (size_t)FILES_SEARCHED_MAX; step++) {
        size_t distance = step % FILES_SEARCHED_MAX;
        bool goes_back = step < FILES_SEARCHED_MAX;
        if (goes_back ? found.before || distance >= later
                      : found.after || later + distance >= files->count)
            continue;
        load_file(&replay, goes_back ? later - 1 - distance : later + distance);
        while (frame_read_next(&replay.frame, &replay.rest)) {
            uint64_t time = replay.frame.head.time_usec.value;
            if (!replay.frame.head.is_round.value)
                continue;
            if (time <= usec)
                found.before = MAX(found.before, time);
            else if (!found.after || time < found.after)
                found.after = time;
        }
    }
    return found;
}

/* Rounded up, so that --at finds a frame there. */
static struct short_text format_start(uint64_t usec)
{
    return format_moment(usec + USEC_PER_SEC - 1);
}

int replay_fail_uncovered(const struct replay *replay, uint64_t since_usec, uint64_t until_usec,
                          struct error *err)
{
    const struct recording *recording = replay->recording;
    if (replay->problem.status)
        return error_set(err, STATUS_CANNOT_MEASURE, "%s", replay->problem.message);
    if (replay->frame.newer_version)
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "the recording in %s has format %" PRIu64
                         ", and this cgdbg reads up to %d; use a newer cgdbg",
                         recording->path, replay->frame.newer_version, RECORDING_VERSION);
    uint64_t first = replay_find_nearest(recording, 0).after;
    uint64_t last = replay_find_nearest(recording, UINT64_MAX).before;
    if (!first || !last)
        return error_set(err, STATUS_CANNOT_MEASURE, "the recording in %s has no samples%s",
                         recording->path,
                         recording->samples.count ? " that can be read"
                                                  : "; start `cgdbg record`, or name another "
                                                    "directory with --dir");
    if (since_usec == until_usec)
        error_record(err, STATUS_CANNOT_MEASURE, 0, "nothing was recorded at %s",
                     format_moment(until_usec).text);
    else
        error_record(err, STATUS_CANNOT_MEASURE, 0, "nothing was recorded from %s to %s",
                     format_moment(since_usec).text, format_moment(until_usec).text);
    error_append(err, "; the recording in %s covers %s to %s", recording->path,
                 format_start(first).text, format_moment(last).text);
    struct nearest_rounds near = replay_find_nearest(recording, until_usec);
    if (near.before && near.after)
        error_append(err, ", with a gap from %s to %s", format_moment(near.before).text,
                     format_start(near.after).text);
    return -ENODATA;
}

static enum match match_of(const struct query *query, const struct recorded_name *name)
{
    struct container container = recorded_name_as_container(name);
    return query_match(query, &container);
}

static bool is_listed(const struct candidate_names *list, size_t count,
                      const struct recorded_name *name)
{
    for (size_t i = 0; i < count; i++)
        if (recorded_name_is_same(list->items[i].name, name))
            return true;
    return false;
}

/* A stopped container gives way to one that is up, but never to another user's. */
static bool is_superseded(const struct candidate_names *all, const struct query *query,
                          const struct candidate_name *candidate)
{
    enum match match = match_of(query, candidate->name);
    bool is_roots = !candidate->name->owner_uid.value;
    VEC_FOREACH (other, all) {
        enum match others = match_of(query, other->name);
        if ((!is_roots || !other->name->owner_uid.value) &&
            (others > match || (others == match && other->is_up && !candidate->is_up)))
            return true;
    }
    return false;
}

int candidates_choose(struct candidate_names *candidates, const char *target_spec,
                      const struct recorded_name **chosen, struct error *err)
{
    struct query query = query_parse(target_spec);
    struct candidate_names left = {0};
    VEC_FOREACH (candidate, candidates)
        if (left.count < NAMES_LISTED_MAX && !is_listed(&left, left.count, candidate->name) &&
            !is_superseded(candidates, &query, candidate))
            VEC_PUSH(&left, *candidate);
    *chosen = left.count == 1 ? left.items[0].name : NULL;
    AUTO_BUFFER struct buffer names = {0};
    VEC_FOREACH (each, &left) {
        const struct recorded_name *name = each->name;
        buffer_join(&names, ", ", name->runtime ?: "unknown");
        buffer_printf(&names, ":%s%s%s", name->namespace ?: "", name->namespace ? "/" : "",
                      name->name);
        if (name->id && !text_equal(name->id, name->name))
            buffer_printf(&names, " (id %.12s)", name->id);
    }
    bool is_ambiguous = left.count > 1;
    VEC_FREE(&left);
    VEC_FREE(candidates);
    return is_ambiguous ? error_set(err, STATUS_NO_TARGET,
                                    "'%s' is ambiguous in the recording; name one of %s",
                                    target_spec, buffer_text(&names))
                        : 0;
}
