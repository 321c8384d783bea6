#include "diagnose/beginnings.h"

#include "diagnose/rule.h"
#include "evidence/hindsight.h"

enum {
    CHANGES_SHOWN = 5
};

/* A cause that only a trace shows is as old as its symptoms are. */
static const struct onset *onset_of(const struct hindsight_evidence *hindsight,
                                    const struct finding_list *findings,
                                    const struct finding *cause)
{
    const struct onset *earliest = NULL;
    VEC_FOREACH (onset, &hindsight->onsets) {
        if (!figure_is_known(onset->time_usec))
            continue;
        if (text_equal(onset->code, cause->code))
            return onset;
        VEC_FOREACH (symptom, findings)
            if (text_equal(onset->code, symptom->code) && finding_root_cause(symptom) == cause &&
                (!earliest || onset->time_usec.value < earliest->time_usec.value))
                earliest = onset;
    }
    return earliest;
}

static void note_changes(const struct hindsight_evidence *hindsight, double from_usec,
                         double to_usec, bool with_neighbors, struct finding *finding)
{
    struct string_list *changes = &finding->changes;
    VEC_FOREACH (change, &hindsight->changes) {
        double time = figure_to_double(change->time_usec);
        if (!(time >= from_usec && time <= to_usec) || (change->neighbor && !with_neighbors))
            continue;
        if (changes->count == CHANGES_SHOWN) {
            free(changes->items[0]);
            memmove((void *)changes->items, (void *)(changes->items + 1),
                    --changes->count * sizeof(char *));
        }
        VEC_PUSH(changes,
                 xasprintf("%s %s%s%s%s", format_timestamp(change->time_usec.value).text,
                           change->neighbor ? "the container " : "", change->neighbor ?: "",
                           change->neighbor ? " " : "", change->summary ?: ""));
    }
}

void findings_note_beginnings(const struct incident *incident, struct finding_list *findings)
{
    const struct hindsight_evidence *hindsight = EVIDENCE_AT(incident, hindsight, AT_END);
    VEC_FOREACH (finding, findings) {
        if (finding->cause || finding->severity == SEVERITY_INFO || !hindsight->time_usec.value)
            continue;
        const struct onset *onset = onset_of(hindsight, findings, finding);
        if (onset) {
            finding->began_usec = onset->time_usec;
            finding->began_ago_usec = figure_subtract(hindsight->time_usec, onset->time_usec);
            finding->may_be_older = onset->may_be_earlier.value;
        }
        double began = onset ? (double)onset->time_usec.value : NAN;
        if (onset && !finding->may_be_older)
            note_changes(hindsight, began - CHANGE_LEAD_USEC,
                         began + 2 * (double)hindsight->interval_usec.value, true, finding);
        else if (!onset && finding == findings->items)
            note_changes(hindsight, 0, INFINITY, false, finding);
    }
}
