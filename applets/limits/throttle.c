#include <math.h>

#include "applets/common/survey.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/options.h"
#include "diagnose/throttling.h"
#include "output/record.h"

/* One level's counters over the container's life or over the window. */
struct span {
    struct cpu_throttling throttling;
    double used_cores;
    uint64_t usec;
};

struct report {
    const struct subject *subject;
    struct cpu_quota quota;
    const char *limited_by; /* NULL without a quota */
    bool is_ancestor;
    struct span lifetime, window;
};

static const struct column span_columns[] = {
    {.header = " "},
    {"periods", "PERIODS", "those in which it had something to run", .right = true},
    {"throttled_periods", "THROTTLED", "those in which the quota ran out", .right = true},
    {"throttled_pct", "SHARE%", "the second as a share of the first", .right = true},
    {"throttled_usec", "CPU-TIME-HELD", "summed over CPUs, so it can exceed the time that passed",
     .right = true},
    {"used_cores", "AVERAGE-CPUS", "used by the cgroup that has the quota", .right = true},
    {.key = "bursts", .header = NULL},
    {.key = "burst_usec", .header = NULL},
    {0},
};

static const struct column ranking_columns[] = {
    {.header = "NAME"},
    {"quota_cores", "QUOTA", .right = true},
    {"used_cores", "AVERAGE-CPUS", .right = true},
    {"periods", "PERIODS", .right = true},
    {"throttled_pct", "THROTTLED%", .right = true},
    {"throttled_usec", "CPU-TIME-HELD", .right = true},
    {.header = "LIMITED-BY"},
    {0},
};

static double lifetime_cores(const struct subject *subject, const struct cpu_level *level)
{
    /* Only a container's own cgroup is known to be as old as its first process. */
    if (level != subject->now.cpu.items || subject->target->kind != TARGET_CONTAINER)
        return NAN;
    uint64_t age = boottime_usec() - ticks_to_usec(subject->target->container.start_ticks);
    return figure_ratio(level->usage_usec, figure_of(age));
}

static struct report report_of(const struct subject *subject)
{
    struct report report = {.subject = subject};
    report.lifetime.used_cores = report.window.used_cores = NAN;
    const struct cpu_sample *now = &subject->now.cpu;
    if (now->count == 0 || subject->now.problems[USAGE_THROTTLING])
        return report;

    AUTO(cpu_sample_free) struct cpu_sample delta = {0};
    cpu_sample_delta(&subject->before.cpu, now, &delta);
    const struct cpu_level *level = cpu_throttling_level(now);
    if (delta.count == now->count) {
        const struct cpu_level *recent = cpu_throttling_level(&delta);
        if (recent->throttling.throttled_periods.value > 0)
            level = &now->items[recent - delta.items];
        recent = &delta.items[level - now->items];
        report.window =
            (struct span){recent->throttling,
                          figure_ratio(recent->usage_usec, figure_of(delta.usec)), delta.usec};
    }
    report.quota = level->quota;
    report.lifetime = (struct span){level->throttling, lifetime_cores(subject, level), 0};
    if (cpu_level_has_quota(level)) {
        report.limited_by = level->path;
        report.is_ancestor = strlen(level->path) < strlen(now->items[0].path);
    }
    return report;
}

static const struct span *latest_span(const struct report *report)
{
    return subject_has_window(report->subject) ? &report->window : &report->lifetime;
}

/* With no period there is no share, which is neither 0% nor a failure to read. */
static struct value share_value(struct cpu_throttling throttling)
{
    if (figure_is_known(throttling.periods) && throttling.periods.value == 0)
        return NO_VALUE;
    return value_real(cpu_throttled_pct(throttling));
}

#define SPAN_VALUES(label, span)                                                                   \
    ((struct value[]){value_text(label), value_figure((span)->throttling.periods),                 \
                      value_figure((span)->throttling.throttled_periods),                          \
                      share_value((span)->throttling),                                             \
                      value_figure((span)->throttling.throttled_usec),                             \
                      value_optional(value_real((span)->used_cores)),                              \
                      value_optional(value_figure((span)->throttling.bursts)),                     \
                      value_optional(value_figure((span)->throttling.burst_usec))})

static void record_report(struct output *out, const struct report *report)
{
    record_begin_object(out, NULL);
    record_field(out, "name", value_text(report->subject->target->container.name));
    record_field(out, "quota_cores", value_real(cpu_quota_cores(report->quota)));
    record_field(out, "quota_usec", value_figure(report->quota.quota_usec));
    record_field(out, "period_usec", value_optional(value_figure(report->quota.period_usec)));
    record_field(out, "limited_by", value_optional_text(report->limited_by));
    record_begin_object(out, "lifetime");
    record_fields(out, span_columns, SPAN_VALUES("", &report->lifetime));
    record_end(out);
    if (subject_has_window(report->subject)) {
        record_begin_object(out, "window");
        record_fields(out, span_columns, SPAN_VALUES("", &report->window));
        record_field(out, "elapsed_usec",
                     value_uint(report->subject->now.usec - report->subject->before.usec));
        record_end(out);
    } else {
        record_field(out, "window", NO_VALUE);
    }
    record_end(out);
}

static void print_meaning(struct output *out, const struct report *report)
{
    const struct span *span = latest_span(report);
    bool is_window = span == &report->window;
    if (span->throttling.throttled_periods.value > 0) {
        AUTO_BUFFER struct buffer sentence = {0};
        throttling_describe(&sentence, report->quota, span->throttling, span->used_cores,
                            report->is_ancestor ? report->limited_by : NULL);
        output_line(out, "%s.%s", buffer_text(&sentence),
                    is_window ? "" : " That is over its life; add a DURATION to see the present.");
    } else if (!figure_is_known(span->throttling.throttled_periods)) {
        output_line(out, "Whether it was throttled is unknown.");
    } else if (is_window) {
        output_line(out, "Not throttled in this window%s.",
                    span->throttling.periods.value ? "" : ": it had nothing to run");
    } else {
        output_line(out, "It has never been throttled.");
    }
}

static void print_report(struct output *out, const struct report *report, bool is_first)
{
    const char *name = report->subject->target->container.name;
    if (!report->limited_by) {
        output_line(out, "%s has no CPU quota, and no ancestor has one, so nothing throttles it.",
                    name);
        return;
    }
    if (is_first)
        output_line(out, "%s: quota %s CPU (%s), set by %s%s", name,
                    format_decimal(cpu_quota_cores(report->quota), 2).text,
                    format_quota(report->quota).text, report->is_ancestor ? "the ancestor " : "",
                    report->limited_by);
    struct table table;
    table_begin(&table, out, NULL, span_columns);
    table_add(&table, SPAN_VALUES("lifetime", &report->lifetime));
    if (subject_has_window(report->subject)) {
        struct short_text label =
            short_text_of("last %s", format_duration(report->window.usec).text);
        table_add(&table, SPAN_VALUES(label.text, &report->window));
    }
    table_end(&table);
    print_meaning(out, report);
}

static int compare_reports(const void *left, const void *right)
{
    const struct report *a = left;
    const struct report *b = right;
    return value_compare(value_real(cpu_throttled_pct(latest_span(b)->throttling)),
                         value_real(cpu_throttled_pct(latest_span(a)->throttling)))
               ?: strcmp(a->subject->target->container.name, b->subject->target->container.name);
}

static void add_ranking_row(struct table *table, const struct report *report)
{
    const struct span *span = latest_span(report);
    table_add(table, (struct value[]){value_text(report->subject->target->container.name),
                                      value_real(cpu_quota_cores(report->quota)),
                                      value_optional(value_real(span->used_cores)),
                                      value_figure(span->throttling.periods),
                                      share_value(span->throttling),
                                      value_figure(span->throttling.throttled_usec),
                                      value_optional_text(report->limited_by)});
}

static void print_ranking(struct output *out, const struct survey *survey)
{
    struct {
        VEC_OF(struct report);
    } reports = {0};
    VEC_FOREACH (subject, survey) {
        if (subject->is_gone) {
            output_warn("%s is left out: it is not running", subject->target->container.name);
            continue;
        }
        subject_explain(subject, out);
        VEC_PUSH(&reports, report_of(subject));
    }
    VEC_SORT(&reports, compare_reports);
    if (out->json) {
        record_begin_array(out, NULL);
        VEC_FOREACH (report, &reports)
            record_report(out, report);
        record_end(out);
    } else {
        struct table table;
        table_begin(&table, out, NULL, ranking_columns);
        VEC_FOREACH (report, &reports)
            add_ranking_row(&table, report);
        table_end(&table);
    }
    VEC_FREE(&reports);
}

static int print_round(struct invocation *call, const struct survey *survey, bool is_first)
{
    if (!is_first)
        output_newline(call->out);
    if (!call->target) {
        print_ranking(call->out, survey);
        return output_flush(call->out, call->err);
    }
    int result = subject_require(survey->items, USAGE_THROTTLING, call->err);
    if (result < 0)
        return result;
    struct report report = report_of(survey->items);
    if (call->out->json)
        record_report(call->out, &report);
    else
        print_report(call->out, &report, is_first);
    return output_flush(call->out, call->err);
}

static int run(struct invocation *call)
{
    uint64_t window_usec = 0;
    uint64_t count = 1;
    AUTO_SURVEY struct survey survey = {0};
    int result = argument_window(call, "DURATION", operand_at(call, 0), &window_usec)
        ?: argument_number(call, "COUNT", operand_at(call, 1), 1, UINT32_MAX, &count)
        ?: survey_open(call, PART(USAGE_THROTTLING) | PART(USAGE_CPU_TIME), &survey);
    if (result == 0 && call->target)
        result = subject_require(survey.items, USAGE_THROTTLING, call->err);

    for (uint64_t round = 0; result == 0 && round < count && !interrupted(); round++) {
        if (round > 0 && !call->target)
            survey_refresh(&survey);
        if (window_usec)
            result = survey_advance(&survey, window_usec);
        result = result ?: print_round(call, &survey, round == 0);
    }
    return result ?: survey_status(&survey, STATUS_OK);
}

DEFINE_APPLET(throttle) = {
    .name = "throttle",
    .group = GROUP_LIMITS,
    .summary = "how often the CPU quota holds it back, and whose quota that is",
    .operands = "[DURATION [COUNT]]",
    .description =
        "Shows the counters of the cgroup whose quota throttles, which may be an ancestor such as "
        "a pod's, over the container's life and over DURATION. With no target it ranks every "
        "container.",
    .examples = EXAMPLES({"api throttle 5", "is it throttled now?"},
                         {"api throttle 1 60", "a report each second, for a minute"},
                         {"throttle 2", "which containers are throttled most"}),
    .columns = span_columns,
    .max_operands = 2,
    .flags = APPLET_COVERS_ALL | APPLET_MEASURES_SANDBOX,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
