#include "store/hindsight.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "evidence/last_run.h"
#include "store/onsets.h"

enum {
    COURSE_POINTS_MAX = 120,
    CHANGES_MAX = 4096,
    NEIGHBORS_PER_ONSET = 3,
    /* Going back over days costs a tenth of a second for each container. */
    CONTAINERS_SEARCHED_MAX = 10,
    TIMEOUTS_FOR_A_RECORDING = 3,
};

struct inquest {
    struct incident *incident;
    struct recorded_name name;
    struct hindsight_evidence *hindsight;
    struct onset_search onsets;
    struct usage_courses_evidence courses;
};

struct inquests {
    VEC_OF(struct inquest);
};

static struct inquest *inquest_of(const struct inquests *all, const struct recorded_name *name,
                                  size_t *next)
{
    for (size_t i = 0; i < all->count; i++) {
        struct inquest *inquest = &all->items[(*next + i) % all->count];
        if (recorded_name_is_same(&inquest->name, name)) {
            *next += i + 1;
            return inquest;
        }
    }
    return NULL;
}

static void keep_event(struct recorded_events *kept, const struct recorded_event *event)
{
    if (event->of.name && kept->count < CHANGES_MAX)
        fields_copy(recorded_event_fields(), event, VEC_ADD(kept));
}

static void read_events(const struct recording *recording, uint64_t since_usec, uint64_t until_usec,
                        struct recorded_events *events)
{
    AUTO_REPLAY struct replay replay = {0};
    replay_open(&replay, recording, since_usec, until_usec);
    replay.frame.wants_all_events = true;
    while (replay_next(&replay))
        VEC_FOREACH (event, &replay.frame.events)
            keep_event(events, event);
}

static void add_change(struct hindsight_evidence *hindsight, const struct recorded_event *event,
                       const char *neighbor)
{
    VEC_FOREACH (change, &hindsight->changes)
        if (change->time_usec.value == event->time_usec.value &&
            text_equal(change->summary, event->summary))
            return;
    VEC_PUSH(&hindsight->changes, {event->time_usec, xstrdup(event->summary), copy_of(neighbor)});
}

static bool is_own_change(const struct inquest *inquest, const struct recorded_event *event)
{
    return recorded_name_is_same(&event->of, &inquest->name) &&
           text_list_has(EVENT_START " " EVENT_IMAGE " " EVENT_LIMIT, " ", event->kind);
}

static bool has_exited(const struct recorded_events *events, size_t start, uint64_t by_usec)
{
    for (size_t i = start + 1; i < events->count && events->items[i].time_usec.value < by_usec; i++)
        if (text_equal(events->items[i].kind, EVENT_EXIT) &&
            recorded_name_is_same(&events->items[i].of, &events->items[start].of))
            return true;
    return false;
}

/* A change is noticed up to a round after it is made, and a trouble shows in the window after. */
static void add_changes_at(const struct inquest *inquest, const struct recording *recording,
                           uint64_t onset_usec)
{
    struct hindsight_evidence *hindsight = inquest->hindsight;
    AUTO(recorded_events_free) struct recorded_events events = {0};
    read_events(recording, onset_usec - MIN(onset_usec, CHANGE_LEAD_USEC),
                MIN(onset_usec + 2 * hindsight->interval_usec.value, hindsight->time_usec.value),
                &events);
    for (size_t i = events.count, neighbors = 0; i-- > 0;) {
        const struct recorded_event *event = &events.items[i];
        if (is_own_change(inquest, event))
            add_change(hindsight, event, NULL);
        else if (text_equal(event->kind, EVENT_START) && !has_exited(&events, i, onset_usec) &&
                 neighbors++ < NEIGHBORS_PER_ONSET)
            add_change(hindsight, event, event->of.name);
    }
}

static int compare_changes(const void *a, const void *b)
{
    return COMPARE(((const struct change *)a)->time_usec.value,
                   ((const struct change *)b)->time_usec.value);
}

/* Keeps `most` points, evenly spread, or else the last ones. */
static struct course thinned(const struct course *course, size_t most, bool spreads)
{
    struct course copy = {.of = xstrdup(course->of)};
    size_t count = course->points.count, kept = MIN(count, most);
    for (size_t i = 0; i < kept; i++)
        VEC_PUSH(&copy.points,
                 course->points
                     .items[spreads && kept > 1 ? i * (count - 1) / (kept - 1) : count - kept + i]);
    return copy;
}

static void store_courses(const struct inquest *inquest, struct figure host_available_bytes)
{
    VEC_FOREACH (course, &inquest->courses.courses)
        VEC_PUSH(&inquest->hindsight->courses, thinned(course, COURSE_POINTS_MAX, true));
    if (!inquest->incident->identity.is_recorded.value)
        return;
    /* These stand in for the readings that a live window has. */
    struct usage_courses_evidence *recent =
        incident_add(inquest->incident, &evidence_usage_courses, AT_END);
    recent->host_available_bytes = host_available_bytes;
    VEC_FOREACH (course, &inquest->courses.courses)
        VEC_PUSH(&recent->courses, thinned(course, WINDOW_TICKS + 1, false));
}

static void take_record(struct inquest *inquest, const struct frame_head *head,
                        const struct replayed_run *replayed)
{
    const struct identity *identity = &inquest->incident->identity;
    const struct recorded *run = &replayed->run;
    inquest->hindsight->interval_usec = head->interval_usec;
    onset_search_add(&inquest->onsets, head, replayed);
    if (!recorded_is_down(run) && run->host_pid.value == identity->host_pid.value &&
        run->start_ticks.value == identity->start_ticks.value)
        usage_courses_add(&inquest->courses, &run->sample);
}

static void read_span(const struct recording *recording, uint64_t since_usec, uint64_t now_usec,
                      const struct inquests *all)
{
    AUTO_REPLAY struct replay replay = {0};
    replay_open(&replay, recording, since_usec, now_usec);
    if (all->count == 1)
        replay_want_same(&replay, &all->items[0].name);
    else
        replay_want_containers(&replay);
    struct inquest *inquest;
    for (size_t next = 0; replay_next(&replay);) {
        VEC_FOREACH (run, &replay.frame.runs)
            if ((inquest = inquest_of(all, &(*run)->name, &next)))
                take_record(inquest, &replay.frame.head, *run);
        VEC_FOREACH (event, &replay.frame.events)
            if ((inquest = inquest_of(all, &event->of, &(size_t){0})) &&
                is_own_change(inquest, event) && inquest->hindsight->changes.count < CHANGES_MAX)
                add_change(inquest->hindsight, event, NULL);
    }
    VEC_FOREACH (each, all)
        string_replace(&each->hindsight->problem,
                       replay.problem.status ? replay.problem.message : NULL);
}

static struct figure read_host_available(const struct recording *recording, uint64_t usec)
{
    AUTO_REPLAY struct replay replay = {0};
    struct figure available = UNKNOWN_FIGURE;
    replay_open(&replay, recording, usec, usec);
    replay_want_host(&replay);
    while (replay_next(&replay))
        VEC_FOREACH (host, &replay.frame.runs)
            available = figure_subtract((*host)->run.sample.memory.limit_bytes,
                                        (*host)->run.sample.memory.working_set_bytes);
    return available;
}

void hindsight_add_courses(const struct recording *recording, uint64_t now_usec,
                           struct incident_list *incidents)
{
    struct inquests all = {0};
    size_t searched = 0;
    VEC_FOREACH (incident, incidents) {
        struct inquest *inquest = VEC_ADD(&all);
        inquest->incident = incident;
        inquest->name = recorded_name_of_identity(&incident->identity);
        inquest->hindsight = incident_add(incident, &evidence_hindsight, AT_END);
        inquest->hindsight->time_usec = figure_of(now_usec);
        if (searched < CONTAINERS_SEARCHED_MAX)
            onset_search_open(&inquest->onsets, incident);
        searched += inquest->onsets.rules.count > 0;
    }
    if (all.count == 0)
        return;
    /* An hour of 200 containers takes half a second to decode. */
    uint64_t since_usec =
        now_usec - MIN(now_usec, all.count == 1 ? HINDSIGHT_SPAN_USEC : RECORDING_FILE_USEC);
    read_span(recording, since_usec, now_usec, &all);
    struct figure available = incidents->items[0].identity.is_recorded.value
                                  ? read_host_available(recording, now_usec)
                                  : UNKNOWN_FIGURE;
    VEC_FOREACH (inquest, &all) {
        struct hindsight_evidence *hindsight = inquest->hindsight;
        store_courses(inquest, available);
        onset_search_finish(&inquest->onsets, recording, &inquest->name, since_usec, hindsight);
        VEC_FOREACH (onset, &hindsight->onsets)
            if (!onset->may_be_earlier.value)
                add_changes_at(inquest, recording, onset->time_usec.value);
        VEC_SORT(&hindsight->changes, compare_changes);
        onset_search_close(&inquest->onsets);
        fields_free(usage_courses_evidence_fields(), &inquest->courses);
    }
    VEC_FREE(&all);
}

struct live_job {
    const struct host *host;
    const char *given_path;
    pid_t last_host_pid;
    struct incident_list *incidents;
};

static const struct evidence_kind *const replaced_kinds[] = {&evidence_hindsight,
                                                             &evidence_last_run};

static int read_in_worker(void *context, struct buffer *reply)
{
    const struct live_job *job = context;
    AUTO_RECORDING struct recording recording = {0};
    int result = recording_open(job->host, job->given_path, &recording, NULL);
    if (result < 0 || recording.samples.count == 0)
        return result ?: -ENOENT;
    uint64_t now_usec = realtime_usec();
    VEC_FOREACH (incident, job->incidents)
        hindsight_add_death(&recording, now_usec, job->last_host_pid, incident);
    hindsight_add_courses(&recording, now_usec, job->incidents);
    VEC_FOREACH (incident, job->incidents)
        for (size_t i = 0; i < ARRAY_LENGTH(replaced_kinds); i++)
            fields_add_to_reply(reply, replaced_kinds[i]->fields(),
                                incident_evidence(incident, replaced_kinds[i], AT_END));
    return 0;
}

void hindsight_add_live(const struct host *host, const char *given_path, pid_t last_host_pid,
                        struct incident_list *incidents)
{
    AUTO_BUFFER struct buffer reply = {0};
    struct reply_reader reader = {.reply = &reply};
    struct live_job job = {host, given_path, last_host_pid, incidents};
    int result =
        worker_run_one(read_in_worker, &job, TIMEOUTS_FOR_A_RECORDING * host->timeout_usec, &reply);
    if (result == -ENOENT && !given_path)
        return;
    VEC_FOREACH (incident, incidents) {
        if (result < 0)
            evidence_set_problem(
                &evidence_hindsight, incident_add(incident, &evidence_hindsight, AT_END),
                xasprintf("cannot read the recording in %s: %s",
                          recording_chosen_path(given_path) ?: RECORDING_DEFAULT_PATH,
                          errno_describe(result)));
        for (size_t i = 0; result == 0 && i < ARRAY_LENGTH(replaced_kinds); i++) {
            void *evidence = incident_add(incident, replaced_kinds[i], AT_END);
            fields_free(replaced_kinds[i]->fields(), evidence);
            memset(evidence, 0, replaced_kinds[i]->size);
            evidence_take_from_worker(replaced_kinds[i], evidence, 0, &reader);
        }
    }
}
