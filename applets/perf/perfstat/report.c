#include "applets/perf/perfstat/report.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "output/record.h"
#include "output/table.h"

static const struct perf_count unopened = {.state = PERF_NOT_COUNTED, .running_pct = NAN};

static const struct perf_count *count_at(const struct perf_row *row, size_t event)
{
    return row->sample ? &row->sample->counts[event] : &unopened;
}

static struct value value_at(const struct perf_plan *plan, const struct perf_row *row, size_t event)
{
    const struct perf_count *count = count_at(row, event);
    if (count->state == PERF_NOT_SUPPORTED)
        return NO_VALUE;
    bool is_clock = perf_event_is_clock(&plan->items[event]);
    return value_figure(figure_scale(count->value, 1, is_clock ? NSEC_PER_USEC : 1));
}

static struct value ratio_value(const struct perf_row *row,
                                double (*ratio)(const struct perf_sample *sample))
{
    return row->sample ? value_optional(value_real(ratio(row->sample))) : UNKNOWN_VALUE;
}

static struct value elapsed_value(const struct perf_row *row)
{
    return row->sample ? value_uint(row->sample->elapsed_usec) : UNKNOWN_VALUE;
}

static void write_json(struct output *out, const struct perf_report *report,
                       const struct perf_row *row)
{
    static const char *const states[] = {
        [PERF_NOT_COUNTED] = "not_counted",
        [PERF_NOT_SUPPORTED] = "not_supported",
        [PERF_COUNTED] = "counted",
    };
    record_begin_object(out, NULL);
    record_field(out, "name", value_text(row->name));
    if (report->is_repeated)
        record_field(out, "time_usec", value_uint(report->time_usec));
    record_field(out, "elapsed_usec", elapsed_value(row));
    record_field(out, "exited", value_bool(row->exited));
    record_field(out, "cpu_cores", ratio_value(row, perf_sample_cpu_cores));
    record_field(out, "ipc", ratio_value(row, perf_sample_ipc));
    record_begin_array(out, "events");
    for (size_t i = 0; i < report->plan->count; i++) {
        const struct perf_event *event = &report->plan->items[i];
        record_begin_object(out, NULL);
        record_field(out, "name", value_text(event->name));
        record_field(out, "value", value_at(report->plan, row, i));
        record_field(out, "unit", value_text(perf_event_is_clock(event) ? "usec" : "count"));
        record_field(out, "running_pct", value_optional(value_real(count_at(row, i)->running_pct)));
        record_field(out, "state", value_text(states[count_at(row, i)->state]));
        record_end(out);
    }
    record_end(out);
    record_end(out);
}

static struct short_text count_text(const struct perf_event *event, const struct perf_count *count)
{
    if (count->state != PERF_COUNTED)
        return short_text_of("<not %s>",
                             count->state == PERF_NOT_SUPPORTED ? "supported" : "counted");
    if (perf_event_is_clock(event))
        return short_text_of("%.2f", (double)count->value.value / 1e6);
    return short_text_of("%" PRIu64, count->value.value);
}

static const char *unit_text(const struct perf_event *event)
{
    return perf_event_is_clock(event) ? "msec" : "";
}

static struct perf_metric metric_at(const struct perf_row *row, size_t event)
{
    return row->sample ? perf_sample_metric(row->sample, event) : (struct perf_metric){NAN, ""};
}

static struct short_text seconds_text(uint64_t usec)
{
    return short_text_of("%6" PRIu64 ".%06" PRIu64 "000", usec / USEC_PER_SEC, usec % USEC_PER_SEC);
}

/* perf's order; with no target, the container stands where `perf stat -G` puts the cgroup. */
static void write_separated(struct output *out, const struct perf_report *report,
                            const struct perf_row *row, size_t index)
{
    const struct perf_event *event = &report->plan->items[index];
    const struct perf_count *count = count_at(row, index);
    struct perf_metric metric = metric_at(row, index);
    struct short_text time = seconds_text(report->time_usec);
    struct short_text value = count_text(event, count);
    struct short_text running = short_text_of("%" PRIu64, count->running_nsec);
    struct short_text share = short_text_of("%.2f", count->running_pct);
    struct short_text ratio = short_text_of("%.3f", metric.value);
    const char *const fields[] = {
        report->is_repeated ? time.text : NULL,
        value.text,
        unit_text(event),
        event->name,
        report->is_all ? row->name : NULL,
        running.text,
        isnan(count->running_pct) ? "" : share.text,
        isnan(metric.value) ? "" : ratio.text,
        isnan(metric.value) ? "" : metric.unit,
    };
    /* The separator is the operator's own, and may well be a tab. */
    const char *separator = text_equal(report->separator, "\\t") ? "\t" : report->separator;
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++) {
        if (!fields[i])
            continue;
        output_text(out, "%s", fields[i]);
        if (i + 1 < ARRAY_LENGTH(fields))
            output_raw(out, separator, strlen(separator));
    }
    output_newline(out);
}

static void write_event_line(struct output *out, const struct perf_report *report,
                             const struct perf_row *row, size_t index)
{
    const struct perf_event *event = &report->plan->items[index];
    const struct perf_count *count = count_at(row, index);
    struct perf_metric metric = metric_at(row, index);
    bool is_scaled = count->state == PERF_COUNTED && count->running_pct < 99.995;
    if (report->is_repeated)
        output_text(out, "%s ", seconds_text(report->time_usec).text);
    output_text(out, "%18s %-4s %-*s", count_text(event, count).text, unit_text(event),
                isnan(metric.value) ? 0 : 32, event->name);
    if (!isnan(metric.value))
        output_text(out, " # %8.3f %-*s", metric.value, is_scaled ? 23 : 0, metric.unit);
    if (is_scaled)
        output_text(out, "  (%.2f%%)", count->running_pct);
    output_newline(out);
}

static void write_like_perf(struct output *out, const struct perf_report *report,
                            const struct perf_row *row)
{
    if (!report->is_repeated) {
        output_newline(out);
        output_line(out, " Performance counter stats for '%s':", row->name);
        output_newline(out);
    } else if (!report->has_header) {
        output_line(out, "#           time             counts unit events");
    }
    for (size_t i = 0; i < report->plan->count; i++)
        write_event_line(out, report, row, i);
    if (!report->is_repeated) {
        output_newline(out);
        output_line(out, "  %s seconds time elapsed", seconds_text(row->sample->elapsed_usec).text);
        output_newline(out);
    }
}

static bool any_supports(const struct perf_row *rows, size_t count, size_t event)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i].sample && count_at(&rows[i], event)->state != PERF_NOT_SUPPORTED)
            return true;
    return count == 0;
}

static struct value least_coverage(const struct perf_plan *plan, const struct perf_row *row)
{
    double least = NAN;
    for (size_t i = 0; i < plan->count; i++)
        least = fmin(least, count_at(row, i)->running_pct);
    return value_optional(value_real(least));
}

static void write_side_by_side(struct output *out, const struct perf_report *report,
                               const struct perf_row *rows, size_t count)
{
    static const struct column fixed[] = {
        {.key = "name", .header = "NAME"},
        {.key = "elapsed_usec", .header = "ELAPSED", .right = true},
        {.key = "cpu_cores", .header = "CPUS", .right = true},
        {.key = "ipc", .header = "IPC", .right = true},
        {.key = "running_pct", .header = "COVERED%", .right = true},
    };
    const struct perf_plan *plan = report->plan;
    size_t first = ARRAY_LENGTH(fixed);
    AUTO_FREE struct column *columns = xcalloc(first + plan->count + 1, sizeof(*columns));
    AUTO_FREE struct value *values = xcalloc(first + plan->count, sizeof(*values));
    AUTO_BUFFER struct buffer unsupported = {0};
    memcpy(columns, fixed, sizeof(fixed));
    for (size_t i = 0; i < plan->count; i++) {
        bool is_shown = any_supports(rows, count, i);
        columns[first + i] = (struct column){
            .key = perf_event_is_clock(&plan->items[i]) ? "clock_usec" : "count",
            .header = is_shown ? plan->items[i].name : NULL,
            .right = true,
        };
        if (!is_shown)
            buffer_join(&unsupported, ", ", plan->items[i].name);
    }

    if (report->has_header)
        output_newline(out);
    struct table table;
    table_begin(&table, out, NULL, columns);
    table.never_cut = true;
    for (const struct perf_row *row = rows; row < rows + count; row++) {
        const struct value known[ARRAY_LENGTH(fixed)] = {
            value_text(row->name), elapsed_value(row), ratio_value(row, perf_sample_cpu_cores),
            ratio_value(row, perf_sample_ipc), least_coverage(plan, row)};
        memcpy(values, known, sizeof(known));
        for (size_t i = 0; i < plan->count; i++)
            values[first + i] = value_at(plan, row, i);
        table_add(&table, values);
    }
    table_end(&table);
    if (unsupported.length > 0 && !report->has_header)
        output_line(out, "not supported: %s", unsupported.data);
}

void perf_report_write(struct output *out, struct perf_report *report, const struct perf_row *rows,
                       size_t count)
{
    if (out->json) {
        bool is_array = report->is_all && !report->is_repeated;
        if (is_array)
            record_begin_array(out, NULL);
        for (size_t i = 0; i < count; i++)
            write_json(out, report, &rows[i]);
        if (is_array)
            record_end(out);
    } else if (report->separator) {
        for (size_t i = 0; i < count; i++)
            for (size_t event = 0; event < report->plan->count; event++)
                write_separated(out, report, &rows[i], event);
    } else if (report->is_all) {
        write_side_by_side(out, report, rows, count);
    } else {
        write_like_perf(out, report, &rows[0]);
    }
    report->has_header = true;
}
