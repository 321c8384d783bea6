/* Finding the bundles that the recorder saved when containers died. */
#include "base/alloc.h"
#include "base/text.h"
#include "evidence/last_run.h"
#include "store/bundle.h"
#include "store/hindsight.h"
#include "store/replay.h"

/* Between the death and the time that its runtime records. */
#define ENGINE_LAG_USEC (3 * USEC_PER_SEC)
/* A run that began later than this after a death was not started because of it. */
#define RESTART_MAX_USEC (3600 * USEC_PER_SEC)

enum {
    BUNDLES_READ_MAX = 32
};

struct recorded_name recorded_name_of_identity(const struct identity *identity)
{
    return (struct recorded_name){.name = identity->name,
                                  .id = identity->id,
                                  .runtime = identity->runtime,
                                  .pod = identity->pod,
                                  .namespace = identity->namespace,
                                  .short_name = identity->short_name,
                                  .project = identity->project,
                                  .owner_uid = identity->owner_uid};
}

static bool load(const struct recording *recording, const struct recording_file *file,
                 struct incident *incident)
{
    AUTO_BUFFER struct buffer text = {0};
    return recording_read_file(recording, file->name, &text, NULL) == 0 &&
           bundle_parse(buffer_text(&text), text.length, incident, NULL) == 0;
}

static char *path_of(const struct recording *recording, const struct recording_file *file)
{
    return xasprintf("%s/%s", recording->path, file->name);
}

char *deaths_find(const struct recording *recording, const char *target_spec,
                  struct incident *incident, struct error *err)
{
    struct query query = query_parse(target_spec);
    AUTO_FREE char *clue = query_clue(&query);
    struct incident found[BUNDLES_READ_MAX] = {0};
    struct recorded_name names[BUNDLES_READ_MAX];
    const struct recording_file *files[BUNDLES_READ_MAX];
    struct candidate_names candidates = {0};
    size_t count = 0;
    for (size_t i = recording->deaths.count; i-- > 0 && count < BUNDLES_READ_MAX;) {
        files[count] = &recording->deaths.items[i];
        if (!recording_death_may_be_of(files[count], clue))
            continue;
        bool is_loaded = load(recording, files[count], &found[count]);
        names[count] = recorded_name_of_identity(&found[count].identity);
        struct container container = recorded_name_as_container(&names[count]);
        if (is_loaded && query_match(&query, &container) != MATCH_NONE)
            VEC_PUSH(&candidates, {.name = &names[count++]});
        else
            incident_free(&found[count]);
    }
    const struct recorded_name *chosen;
    candidates_choose(&candidates, target_spec, &chosen, err);
    char *path = NULL;
    for (size_t i = 0; i < count; i++) {
        if (&names[i] != chosen) {
            incident_free(&found[i]);
            continue;
        }
        *incident = found[i];
        path = path_of(recording, files[i]);
    }
    return path;
}

/* The rate of bundles is limited, so the newest may be of an earlier run than the last. */
static bool is_of_last_run(const struct incident *incident, const struct incident *death,
                           uint64_t ago_usec, pid_t last_host_pid)
{
    const struct last_run_evidence *known = EVIDENCE_AT(incident, last_run, AT_END);
    const struct identity *identity = &incident->identity;
    if (figure_is_known(known->ended_ago_usec))
        return fabs((double)known->ended_ago_usec.value - (double)ago_usec) <= ENGINE_LAG_USEC;
    if (last_host_pid)
        return death->identity.host_pid.value == (uint64_t)last_host_pid;
    if (identity->exited_in_window.value)
        return death->identity.host_pid.value == identity->host_pid.value;
    if (text_equal(identity->id, death->identity.id) && identity->restarts.value > 0)
        return death->identity.restarts.value + 1 >= identity->restarts.value;
    return ago_usec <= identity->age_usec.value + RESTART_MAX_USEC;
}

static void take_ending(struct incident *incident, const struct incident *death, uint64_t ago_usec)
{
    const struct last_run_evidence *saved = EVIDENCE_AT(death, last_run, AT_END);
    struct last_run_evidence *run = incident_add(incident, &evidence_last_run, AT_END);
    if (figure_is_known(run->exit_status) && run->has_log.value) {
        string_replace(&run->sender, saved->sender);
        run->oom_killed = figure_is_known(run->oom_killed) ? run->oom_killed : saved->oom_killed;
        return;
    }
    fields_free(last_run_evidence_fields(), run);
    *run = (struct last_run_evidence){0};
    fields_copy(last_run_evidence_fields(), saved, run);
    run->ended_ago_usec = figure_of(ago_usec);
}

void hindsight_add_death(const struct recording *recording, uint64_t now_usec, pid_t last_host_pid,
                         struct incident *incident)
{
    struct recorded_name own = recorded_name_of_identity(&incident->identity);
    for (size_t i = recording->deaths.count; i-- > 0;) {
        const struct recording_file *file = &recording->deaths.items[i];
        AUTO(incident_free) struct incident death = {0};
        if (file->time_usec > now_usec || !recording_death_may_be_named(file, own.name))
            continue;
        bool is_loaded = load(recording, file, &death);
        struct recorded_name name = recorded_name_of_identity(&death.identity);
        if (!is_loaded || !recorded_name_is_same(&own, &name))
            continue;
        if (is_of_last_run(incident, &death, now_usec - file->time_usec, last_host_pid)) {
            take_ending(incident, &death, now_usec - file->time_usec);
            struct hindsight_evidence *hindsight =
                incident_add(incident, &evidence_hindsight, AT_END);
            free(hindsight->death_bundle);
            hindsight->death_bundle = path_of(recording, file);
        }
        return;
    }
}
