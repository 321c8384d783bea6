#include "store/onsets.h"

#include "diagnose/rule.h"
#include "store/past.h"

#define LOOK_BACK_MAX_USEC (32 * 24 * 3600 * USEC_PER_SEC)

enum {
    /* A trouble that stays away for fewer windows than this is still the same spell. */
    LAPSE_WINDOWS = 12
};

static void start(struct onset_search *search)
{
    search->troubles = xcalloc(search->rules.count + 1, sizeof(*search->troubles));
    search->follows_blank = true;
}

void onset_search_open(struct onset_search *search, const struct incident *incident)
{
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    diagnose(incident, NULL, &diagnosis);
    *search = (struct onset_search){0};
    VEC_FOREACH (outcome, &diagnosis.outcomes)
        if (diagnosis_warns_of(&diagnosis, outcome->code))
            VEC_PUSH(&search->rules, outcome->rule);
    start(search);

    struct incident as_recorded = {.identity = incident->identity, .window = incident->window};
    /* Docker 20.10 keeps this flag through a restart, but it is recorded only for an ended run. */
    if (!sample_is_empty(&incident->window.after))
        as_recorded.identity.oom_killed = UNKNOWN_FIGURE;
    AUTO(diagnosis_free) struct diagnosis of_samples = {0};
    diagnose_with(&as_recorded, &search->rules, &of_samples);
    for (size_t i = 0; i < search->rules.count; i++)
        search->troubles[i].shows_in_samples =
            diagnosis_warns_of(&of_samples, search->rules.items[i]->code);
}

void onset_search_close(struct onset_search *search)
{
    VEC_FREE(&search->rules);
    free(search->troubles);
    window_free(&search->window);
}

static void judge(struct onset_search *search, const struct incident *incident, uint64_t from_usec,
                  uint64_t to_usec)
{
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    diagnose_with(incident, &search->rules, &diagnosis);
    for (size_t i = 0; i < search->rules.count; i++) {
        struct trouble *trouble = &search->troubles[i];
        trouble->was_checked = !diagnosis.outcomes.items[i].unchecked;
        if (!diagnosis_warns_of(&diagnosis, search->rules.items[i]->code))
            continue;
        if (to_usec > trouble->last_usec + LAPSE_WINDOWS * search->interval_usec) {
            trouble->began_usec = from_usec;
            trouble->may_be_earlier = search->follows_blank;
        }
        trouble->last_usec = to_usec;
    }
}

void onset_search_add(struct onset_search *search, const struct frame_head *head,
                      const struct replayed_run *replayed)
{
    const struct recorded *run = &replayed->run;
    uint64_t time = head->time_usec.value,
             patience = round_patience_usec(head->interval_usec.value);
    if (search->rules.count == 0)
        return;
    bool is_late = time > search->seen_usec + patience || time < search->seen_usec;
    bool is_down = recorded_is_down(run);
    if (is_late || is_down || search->host_pid.value != run->host_pid.value)
        window_free(&search->window);
    if (is_late)
        search->follows_blank = !(figure_to_double(run->sample.age_usec) <= (double)patience);
    uint64_t from = is_late ? time : search->seen_usec;
    search->host_pid = run->host_pid;
    search->seen_usec = time;
    search->interval_usec = head->interval_usec.value;
    struct sample sample = {0};
    if (!is_down)
        fields_copy(sample_fields(), &run->sample, &sample);
    window_advance(&search->window, &sample);
    if (!is_down && !window_has_length(&search->window))
        return;

    AUTO(incident_free) struct incident incident = {.window = search->window};
    recorded_describe(&replayed->name, run, head->cgroup_layout, &incident);
    judge(search, &incident, from, time);
    incident.window = (struct window){0};
    search->follows_blank = false;
}

struct lookup {
    const struct recording *recording;
    const struct recorded_name *name;
    const struct rule *rule;
    uint64_t lapse_usec;
};

/* The spell that is going on at the end of the span; `began_usec` is 0 if none is. */
static struct trouble spell_within(const struct lookup *lookup, uint64_t since_usec,
                                   uint64_t until_usec)
{
    AUTO(onset_search_close) struct onset_search search = {0};
    VEC_PUSH(&search.rules, lookup->rule);
    start(&search);
    AUTO_REPLAY struct replay replay = {0};
    replay_open(&replay, lookup->recording, since_usec, until_usec);
    replay_want_same(&replay, lookup->name);
    while (replay_next(&replay))
        VEC_FOREACH (run, &replay.frame.runs)
            onset_search_add(&search, &replay.frame.head, *run);
    return search.troubles->last_usec + lookup->lapse_usec >= until_usec ? *search.troubles
                                                                         : (struct trouble){0};
}

/*
 * Reading days would take seconds, so this looks at single minutes: ever further back until one is
 * free of the trouble, and then halfway between. It can pass over a pause in the trouble.
 */
static struct trouble look_further(const struct lookup *lookup, struct trouble known)
{
    uint64_t lapse = lookup->lapse_usec, bad = known.began_usec + lapse, good = 0;
    for (uint64_t step = HINDSIGHT_SPAN_USEC;
         !good ? step < LOOK_BACK_MAX_USEC && step + lapse < bad : bad - good > RECORDING_FILE_USEC;
         step *= 4) {
        uint64_t probe = good ? good + (bad - good) / 2 : bad - step;
        if (spell_within(lookup, probe - lapse, probe).began_usec)
            bad = probe;
        else
            good = probe;
    }
    struct trouble found = spell_within(lookup, (good ?: bad) - lapse, bad);
    return found.began_usec && found.began_usec <= known.began_usec ? found : known;
}

void onset_search_finish(const struct onset_search *search, const struct recording *recording,
                         const struct recorded_name *name, uint64_t since_usec,
                         struct hindsight_evidence *hindsight)
{
    uint64_t now = hindsight->time_usec.value, lapse = LAPSE_WINDOWS * search->interval_usec;
    for (size_t i = 0; i < search->rules.count; i++) {
        const struct rule *rule = search->rules.items[i];
        struct trouble trouble = search->troubles[i];
        if (trouble.last_usec + lapse < now) {
            /* Then it is newer than the last sample, if that one would have shown it. */
            if (!trouble.was_checked || !trouble.shows_in_samples ||
                search->seen_usec + round_patience_usec(search->interval_usec) < now)
                continue;
            trouble = (struct trouble){.began_usec = search->seen_usec};
        } else if (trouble.began_usec < since_usec + lapse) {
            trouble = look_further(&(struct lookup){recording, name, rule, lapse}, trouble);
        }
        VEC_PUSH(&hindsight->onsets, {xstrdup(rule->code), figure_of(trouble.began_usec),
                                      figure_of(trouble.may_be_earlier)});
    }
}
