#include "diagnose/beginnings.h"
#include "diagnose/inquiry.h"

/* Just under 0.1 s, which is the usual CPU period and the shortest window that people ask for. */
#define WINDOW_MIN_USEC (90 * USEC_PER_MSEC)

enum {
    CAUSES_OF_A_RULE_MAX = 8
};

static bool is_asked(const struct rule *rule, const struct criteria *criteria)
{
    return !criteria || rule->check_label;
}

void diagnosis_list_needs(const struct criteria *criteria, struct evidence_kinds *kinds)
{
    size_t count;
    const struct rule *const *rules = rules_in_order(&count);
    for (size_t i = 0; i < count; i++)
        for (const struct evidence_kind *const *need = rules[i]->needs;
             need && *need && is_asked(rules[i], criteria); need++)
            evidence_list_add(kinds, *need);
}

/* Marks the rule unchecked for what it lacks. Returns whether it can still run on the rest. */
static bool has_evidence(const struct inquiry *inquiry, const struct evidence_kind *kind)
{
    const struct incident *incident = inquiry->incident;
    const char *problem = evidence_problem(incident, kind, AT_END);
    const char *in_hand =
        inquiry->now_end == AT_END ? problem : evidence_problem(incident, kind, AT_START);
    if (!problem && inquiry->rule->needs_window && window_has_length(inquiry->window))
        problem = in_hand = evidence_problem(incident, kind, AT_START);
    bool is_alive = !sample_is_empty(&inquiry->window->after);
    AUTO_FREE char *reason = problem && is_alive && kind->consequence
                                 ? xasprintf("%s: %s", kind->consequence, problem)
                                 : copy_of(problem);
    cannot_check(inquiry, reason);
    if (sample_is_empty(inquiry->now))
        return kind->outlives_process;
    return !in_hand || kind->is_usable_in_part;
}

static bool has_window(const struct inquiry *inquiry)
{
    if (!inquiry->rule->needs_window)
        return true;
    if (sample_is_empty(&inquiry->window->after))
        return !cannot_check(inquiry, NO_PROCESS_ALIVE);
    if (inquiry->criteria && inquiry->criteria->covers_life)
        return true;
    bool is_too_short =
        window_usec(inquiry->window) < WINDOW_MIN_USEC || incident_was_cut_short(inquiry->incident);
    return !cannot_check(inquiry, is_too_short ? "the window was too short" : NULL);
}

static void ask(const struct inquiry *inquiry)
{
    const struct rule *rule = inquiry->rule;
    if (rule->unless && diagnosis_warns_of(inquiry->diagnosis, rule->unless))
        return;
    bool can_run = true;
    for (const struct evidence_kind *const *need = rule->needs; need && *need; need++)
        can_run &= has_evidence(inquiry, *need);
    if (has_window(inquiry) && can_run)
        rule->check(inquiry);
}

static bool explains(const struct finding *cause, const struct finding *symptom)
{
    return rule_explains(cause->rule, symptom->rule) &&
           (!figure_is_known(cause->pid) || !figure_is_known(symptom->pid) ||
            cause->pid.value == symptom->pid.value);
}

struct causes {
    VEC_OF(struct finding *);
};

/* A container chooses how many findings it has, so only the first few of a rule can be causes. */
static struct causes list_causes(struct finding_list *findings)
{
    struct causes causes = {0};
    size_t in_a_row = 0;
    VEC_FOREACH (finding, findings) {
        in_a_row =
            finding > findings->items && finding[-1].rule == finding->rule ? in_a_row + 1 : 0;
        if (finding->rule->explains && in_a_row < CAUSES_OF_A_RULE_MAX)
            VEC_PUSH(&causes, finding);
    }
    return causes;
}

/* A cause is as bad as its symptom, and so stays ahead of it. Symptoms were raised last. */
static void promote_causes(struct finding_list *findings)
{
    struct causes causes = list_causes(findings);
    for (size_t i = causes.count; i-- > 0;) {
        struct finding *cause = causes.items[i];
        VEC_FOREACH (symptom, findings)
            if (symptom->severity < cause->severity && explains(cause, symptom) &&
                (cause->severity != SEVERITY_INFO || cause->rule->rises_with_symptoms))
                cause->severity = symptom->severity;
    }
    VEC_FREE(&causes);
}

/* For sorted findings. The nearest cause is the most direct one. */
static void link_symptoms(struct finding_list *findings)
{
    struct causes causes = list_causes(findings);
    VEC_FOREACH (cause, &causes)
        VEC_FOREACH (symptom, findings)
            if (symptom > *cause && (*cause)->severity != SEVERITY_INFO &&
                explains(*cause, symptom))
                symptom->cause = *cause;
    VEC_FREE(&causes);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return COMPARE(a->severity, b->severity) ?: COMPARE(a->rank, b->rank) ?: strcmp(a->summary, b->summary);
}

static void run_rules(const struct incident *incident, const struct criteria *criteria,
                      const struct rule *const *rules, size_t count, struct diagnosis *diagnosis)
{
    const struct window *window = &incident->window;
    bool has_exited = sample_is_empty(&window->after) && !sample_is_empty(&window->before);
    struct process_index processes = {0};
    struct inquiry inquiry = {.criteria = criteria,
                              .incident = incident,
                              .identity = &incident->identity,
                              .window = window,
                              .now = has_exited ? &window->before : &window->after,
                              .now_end = has_exited ? AT_START : AT_END,
                              .moved = &window->moved,
                              .diagnosis = diagnosis,
                              .processes = &processes};
    /* What a job was near to before it succeeded is no longer anyone's problem. */
    bool is_finished = incident_is_finished_job(incident);
    if (is_finished) {
        inquiry.now = &window->after;
        inquiry.now_end = AT_END;
    }
    for (size_t i = 0; i < count; i++) {
        if (!is_asked(rules[i], criteria))
            continue;
        inquiry.rule = rules[i];
        struct outcome *outcome = VEC_ADD(&diagnosis->outcomes);
        *outcome = (struct outcome){.rule = rules[i], .code = rules[i]->code};
        ask(&inquiry);
        diagnosis->is_blind |= rules[i]->is_essential && outcome->unchecked && !is_finished;
    }
    VEC_FREE(&processes);
    promote_causes(&diagnosis->findings);
    VEC_SORT(&diagnosis->findings, compare_findings);
    link_symptoms(&diagnosis->findings);
}

void diagnose(const struct incident *incident, const struct criteria *criteria,
              struct diagnosis *diagnosis)
{
    size_t count;
    const struct rule *const *rules = rules_in_order(&count);
    run_rules(incident, criteria, rules, count, diagnosis);
    findings_note_beginnings(incident, &diagnosis->findings);
}

void diagnose_with(const struct incident *incident, const struct rule_list *rules,
                   struct diagnosis *diagnosis)
{
    run_rules(incident, NULL, rules->items, rules->count, diagnosis);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    finding_list_free(&diagnosis->findings);
    VEC_FOREACH (outcome, &diagnosis->outcomes)
        free(outcome->unchecked);
    VEC_FREE(&diagnosis->outcomes);
    diagnosis->is_blind = false;
}

bool diagnosis_has_warning(const struct diagnosis *diagnosis)
{
    return diagnosis->findings.count > 0 && diagnosis->findings.items[0].severity != SEVERITY_INFO;
}
