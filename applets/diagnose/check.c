#include <inttypes.h>
#include <math.h>

#include "applets/common/survey.h"
#include "applets/diagnose/common/findings.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/options.h"
#include "diagnose/throttling.h"
#include "output/record.h"

enum {
    OPTION_THROTTLE = LONG_ONLY,
    OPTION_MIN_PERIODS,
    OPTION_WINDOW,
    OPTION_ALLOW_EMPTY,
};

/* Each outranks those before it. */
enum verdict {
    VERDICT_PASS,
    VERDICT_UNKNOWN,
    VERDICT_FAIL,
};

static const char *const verdict_names[] = {"pass", "unknown", "fail"};

struct criteria {
    double throttle_pct;
    uint64_t min_periods;
    bool is_min_periods_given;
    uint64_t window_usec; /* 0 for the container's life */
};

struct assessment {
    const char *name;
    struct finding_list findings;
    struct buffer unknown; /* why not everything could be checked */
};

struct assessments {
    VEC_OF(struct assessment);
};

static void assessments_free(struct assessments *all)
{
    VEC_FOREACH (assessment, all) {
        finding_list_free(&assessment->findings);
        buffer_free(&assessment->unknown);
    }
    VEC_FREE(all);
}

static enum verdict verdict_of(const struct assessment *assessment)
{
    if (assessment->findings.count > 0)
        return VERDICT_FAIL;
    return assessment->unknown.length > 0 ? VERDICT_UNKNOWN : VERDICT_PASS;
}

static void check_level(const struct criteria *criteria, const struct cpu_level *level,
                        bool is_ancestor, uint64_t window_usec, struct assessment *assessment)
{
    uint64_t min_periods = criteria->min_periods;
    if (window_usec) {
        /* A window that cannot hold that many periods would pass whatever happened in it. */
        uint64_t possible = window_usec / MAX(level->quota.period_usec.value, 1);
        if (!criteria->is_min_periods_given)
            min_periods = MIN(min_periods, possible / 10);
        if (possible <= min_periods) {
            buffer_join(&assessment->unknown, "; ",
                        "the window is too short to hold enough periods");
            return;
        }
    }
    struct cpu_throttling counted = level->throttling;
    if (!figure_is_known(counted.periods) || !figure_is_known(counted.throttled_periods)) {
        buffer_join(&assessment->unknown, "; ", "cpu.stat has no throttling counters");
        return;
    }
    if (counted.periods.value <= min_periods ||
        cpu_throttled_pct(counted) <= criteria->throttle_pct)
        return;

    struct buffer summary = {0};
    throttling_describe(&summary, level->quota, counted, NAN, is_ancestor ? level->path : NULL);
    const char *sign = window_usec ? "+" : "";
    VEC_PUSH(&assessment->findings,
             {"cpu_throttled", SEVERITY_CRITICAL, buffer_take(&summary),
              xasprintf("cpu.stat: nr_throttled %s%" PRIu64 ", nr_periods %s%" PRIu64, sign,
                        counted.throttled_periods.value, sign, counted.periods.value),
              next_command(assessment->name, "throttle 5")});
}

static void check_throttling(const struct criteria *criteria, const struct subject *subject,
                             struct assessment *assessment)
{
    AUTO(cpu_sample_free) struct cpu_sample delta = {0};
    const struct cpu_sample *sample = &subject->now.cpu;
    if (criteria->window_usec) {
        cpu_sample_delta(&subject->before.cpu, sample, &delta);
        sample = &delta;
    }
    VEC_FOREACH (level, sample)
        if (cpu_level_has_quota(level))
            check_level(criteria, level, strlen(level->path) < strlen(sample->items[0].path),
                        delta.usec, assessment);
}

static void add_kill(struct assessment *assessment, char *summary, char *evidence)
{
    VEC_PUSH(&assessment->findings, {"oom_kill", SEVERITY_CRITICAL, summary, evidence,
                                     next_command(assessment->name, "mem")});
}

/* A restart removes the cgroup that counted the kill, so ask what outlives it. */
static void check_earlier_kills(const struct subject *subject, struct assessment *assessment)
{
    const struct container *container = &subject->target->container;
    const struct cgroup_chain *chain = &subject->probe.memory;
    if (container->oom_killed.value) {
        add_kill(assessment, xstrdup("Its engine recorded an OOM kill"),
                 xasprintf("%s's state: OOMKilled", container->runtime));
        return;
    }
    struct figure kills = target_earlier_oom_kills(subject->target, chain);
    if (kills.value > 0)
        add_kill(assessment, xstrdup("An earlier container of its pod was OOM-killed"),
                 xasprintf("memory.events of %s: oom_kill %" PRIu64 " in removed cgroups",
                           chain->items[1].path, kills.value));
}

static void check_kills(const struct criteria *criteria, const struct subject *subject,
                        struct assessment *assessment)
{
    struct figure kills = subject->now.memory_events.oom_kill;
    if (criteria->window_usec)
        kills = figure_delta(subject->before.memory_events.oom_kill, kills);
    if (!figure_is_known(kills) && assessment->unknown.length == 0)
        buffer_add_text(&assessment->unknown, "this kernel does not count OOM kills");
    if (kills.value > 0)
        add_kill(assessment,
                 xasprintf("The OOM killer ended %" PRIu64 " of its processes", kills.value),
                 xasprintf("%s: oom_kill %s%" PRIu64,
                           cgroup_is_v1(subject->probe.memory.items) ? "memory.oom_control"
                                                                     : "memory.events",
                           criteria->window_usec ? "+" : "", kills.value));
    else if (!criteria->window_usec)
        check_earlier_kills(subject, assessment);
}

static struct assessment assess(const struct criteria *criteria, const struct subject *subject)
{
    struct assessment assessment = {.name = subject->target->container.name};
    if (subject->is_gone) {
        bool is_restarting = subject->target->container.state == CONTAINER_RESTARTING;
        buffer_add_text(&assessment.unknown,
                        is_restarting ? "it waits to restart" : "it exited during the check");
        if (is_restarting)
            check_earlier_kills(subject, &assessment);
        return assessment;
    }
    const char *problem = usage_problem(&subject->now) ?: usage_problem(&subject->before);
    if (problem)
        buffer_add_text(&assessment.unknown, problem);
    check_throttling(criteria, subject, &assessment);
    check_kills(criteria, subject, &assessment);
    return assessment;
}

static void print_line(struct output *out, enum style style, const char *label, const char *name,
                       const char *text, const char *evidence)
{
    output_style(out, style);
    output_text(out, "%s", label);
    output_style(out, STYLE_PLAIN);
    output_text(out, " %s: %s", name, text);
    if (evidence)
        output_text(out, " (%s)", evidence);
    output_newline(out);
}

static void print_verdicts(struct output *out, const struct assessments *all, enum verdict verdict)
{
    VEC_FOREACH (assessment, all) {
        VEC_FOREACH (finding, &assessment->findings)
            print_line(out, STYLE_BAD,
                       strcmp(finding->code, "oom_kill") ? "THROTTLED" : "OOM-KILLED",
                       assessment->name, finding->summary, finding->evidence);
        if (assessment->unknown.length > 0)
            print_line(out, STYLE_WARNING, "UNKNOWN", assessment->name, assessment->unknown.data,
                       NULL);
    }
    if (verdict != VERDICT_PASS)
        return;
    output_style(out, STYLE_GOOD);
    output_text(out, "PASS");
    output_style(out, STYLE_PLAIN);
    output_line(out, " %zu container%s checked", all->count, all->count == 1 ? "" : "s");
}

static void record_verdicts(struct output *out, const struct assessments *all, enum verdict verdict)
{
    record_begin_object(out, NULL);
    record_field(out, "verdict", value_text(verdict_names[verdict]));
    record_begin_array(out, "containers");
    VEC_FOREACH (assessment, all) {
        record_begin_object(out, NULL);
        record_field(out, "name", value_text(assessment->name));
        record_field(out, "verdict", value_text(verdict_names[verdict_of(assessment)]));
        record_findings(out, &assessment->findings);
        record_field(out, "reason", value_optional_text(assessment->unknown.data));
        record_end(out);
    }
    record_end(out);
    record_end(out);
}

static int parse_criteria(struct invocation *call, struct criteria *criteria)
{
    *criteria = (struct criteria){
        .throttle_pct = 5,
        .min_periods = 100,
        .is_min_periods_given = option_given(call, OPTION_MIN_PERIODS),
    };
    int result = argument_decimal(call, "--throttle", option_value(call, OPTION_THROTTLE),
                                  &criteria->throttle_pct)
        ?: argument_number(call, "--min-periods", option_value(call, OPTION_MIN_PERIODS), 0,
                           INT64_MAX, &criteria->min_periods)
        ?: argument_window(call, "--window", option_value(call, OPTION_WINDOW),
                           &criteria->window_usec);
    if (result == 0 && criteria->throttle_pct > 100)
        return usage_error(call, "--throttle is a percentage, from 0 to 100");
    return result;
}

static int run(struct invocation *call)
{
    struct criteria criteria;
    AUTO_SURVEY struct survey survey = {0};
    int result =
        parse_criteria(call, &criteria)
            ?: survey_open(call, PART(USAGE_THROTTLING) | PART(USAGE_MEMORY_EVENTS), &survey);
    if (result == 0 && survey.count == 0 && !option_given(call, OPTION_ALLOW_EMPTY))
        return error_set(
            call->err, STATUS_NO_TARGET,
            "no container is running, so nothing was checked; --allow-empty accepts that");
    if (result == 0 && criteria.window_usec)
        result = survey_advance(&survey, criteria.window_usec);
    if (result < 0)
        return result;

    AUTO(assessments_free) struct assessments all = {0};
    enum verdict verdict = survey.incomplete.status ? VERDICT_UNKNOWN : VERDICT_PASS;
    VEC_FOREACH (subject, &survey) {
        struct assessment assessment = assess(&criteria, subject);
        if (interrupted())
            buffer_join(&assessment.unknown, "; ", "the window was cut short");
        verdict = MAX(verdict, verdict_of(&assessment));
        VEC_PUSH(&all, assessment);
    }
    if (call->out->json)
        record_verdicts(call->out, &all, verdict);
    else
        print_verdicts(call->out, &all, verdict);
    if (survey.incomplete.status)
        output_warn("some containers may be missing: %s", survey.incomplete.message);
    if (verdict == VERDICT_FAIL)
        return STATUS_FAILED;
    return verdict == VERDICT_PASS ? STATUS_OK : STATUS_CANNOT_MEASURE;
}

DEFINE_APPLET(check) = {
    .name = "check",
    .group = GROUP_DIAGNOSE,
    .summary = "assert that nothing is throttled or OOM-killed, for runbooks and CI",
    .description = "Status 0 if every container passes, 1 if any fails, 4 if one could not be read "
                   "and none fails, and 3 if there is none to check. Every level that has a quota "
                   "is checked, so a pod's counts too.",
    .examples = EXAMPLES({"check", "every container, over its life"},
                         {"api check --window 30 --throttle 1", "one container, strictly, now"}),
    .options =
        (const struct option_spec[]){
            {OPTION_THROTTLE, "throttle", "PCT", "fail above this share of periods (5)"},
            {OPTION_MIN_PERIODS, "min-periods", "N",
             "once there are more periods than this (100, or a tenth of those in the window)"},
            {OPTION_WINDOW, "window", "DURATION",
             "count only the throttling and kills in this time"},
            {OPTION_ALLOW_EMPTY, "allow-empty", NULL, "pass when no container is running"},
            {0},
        },
    .flags = APPLET_COVERS_ALL | APPLET_MEASURES_SANDBOX,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
