#include "applets/trace/common/histogram_report.h"

#include <inttypes.h>

#include "base/clock.h"
#include "kernel/block_device.h"
#include "output/record.h"
#include "trace/histograms.h"

enum {
    BAR_WIDTH = 40
};

struct page {
    struct tracer *tracer;
    const struct histogram_report *report;
    struct block_devices disks;
    uint64_t time_usec;
    uint64_t interval_usec;
};

int histogram_report_read_arguments(struct invocation *call, struct histogram_report *report)
{
    report->unit_usec = option_given(call, 'm') ? USEC_PER_MSEC : 1;
    report->count = UINT64_MAX;
    if (!operand_at(call, 0))
        return 0;
    return argument_window(call, "INTERVAL", operand_at(call, 0), &report->interval_usec)
               ?: argument_number(call, "COUNT", operand_at(call, 1), 1, UINT32_MAX,
                                  &report->count);
}

static uint64_t bucket_start(int bucket)
{
    return bucket ? UINT64_C(1) << bucket : 0;
}

static int buckets_used(const struct histogram *histogram)
{
    int used = HISTOGRAM_BUCKETS;
    while (used > 0 && histogram->buckets[used - 1] == 0)
        used--;
    return used;
}

static void write_fields(struct output *out, const struct histogram *histogram, uint64_t unit_usec)
{
    record_field(out, "count", value_uint(histogram_count(histogram)));
    record_field(out, "total_usec", value_uint(histogram->total_nsec / NSEC_PER_USEC));
    record_begin_array(out, "buckets");
    for (int i = 0; i < buckets_used(histogram); i++) {
        record_begin_object(out, NULL);
        record_field(out, "min_usec", value_uint(bucket_start(i) * unit_usec));
        record_field(out, "max_usec", value_uint(bucket_start(i + 1) * unit_usec - 1));
        record_field(out, "count", value_uint(histogram->buckets[i]));
        record_end(out);
    }
    record_end(out);
}

static void write_bars(struct output *out, const struct histogram *histogram, uint64_t unit_usec)
{
    uint64_t most = 0, count = histogram_count(histogram);
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
        most = MAX(most, histogram->buckets[i]);
    if (most == 0) {
        output_line(out, "none");
        return;
    }
    output_line(out, "     %-19s : count     distribution", unit_usec == 1 ? "usecs" : "msecs");
    for (int i = 0; i < buckets_used(histogram); i++) {
        char bar[BAR_WIDTH + 1] = {0};
        memset(bar, '*', histogram->buckets[i] * BAR_WIDTH / most);
        output_line(out, "%10" PRIu64 " -> %-10" PRIu64 " : %-8llu |%-*s|", bucket_start(i),
                    bucket_start(i + 1) - 1, histogram->buckets[i], BAR_WIDTH, bar);
    }
    uint64_t total_usec = histogram->total_nsec / NSEC_PER_USEC;
    output_line(out, "count = %" PRIu64 ", total = %s, avg = %s", count,
                format_duration(total_usec).text, format_duration(total_usec / count).text);
}

static bool knows_held_time(const struct page *page)
{
    return page->tracer->run.program.hooks != HOOKS_NONE;
}

static void write_json(struct page *page, const struct owned_histogram *row)
{
    struct output *out = page->tracer->call->out;
    record_begin_object(out, NULL);
    record_field(out, "time", value_text(format_precise_timestamp(page->time_usec).text));
    record_field(out, "interval_usec", value_uint(page->interval_usec));
    record_field(out, "container", row->owner ? value_text(row->owner->name) : NO_VALUE);
    if (row->disk)
        record_field(out, "disk", value_text(block_device_name(&page->disks, row->disk)));
    write_fields(out, &row->latency, page->report->unit_usec);
    if (page->report->is_for_disks && knows_held_time(page)) {
        record_begin_object(out, "held");
        write_fields(out, &row->held, page->report->unit_usec);
        record_end(out);
    } else if (page->report->is_for_disks) {
        record_field(out, "held", UNKNOWN_VALUE);
    }
    record_end(out);
}

static void write_text(struct page *page, const struct owned_histogram *row)
{
    struct output *out = page->tracer->call->out;
    output_newline(out);
    output_style(out, STYLE_BOLD);
    output_text(out, "container = %s", trace_owner_name(row->owner));
    if (row->disk)
        output_text(out, ", disk = %s", block_device_name(&page->disks, row->disk));
    output_style(out, STYLE_PLAIN);
    output_newline(out);
    write_bars(out, &row->latency, page->report->unit_usec);
    if (!page->report->is_for_disks)
        return;
    output_text(out, "held by an I/O limit before that:");
    if (!knows_held_time(page)) {
        output_line(out, " ?");
        return;
    }
    if (histogram_count(&row->held) > 0)
        output_newline(out);
    else
        output_text(out, " ");
    write_bars(out, &row->held, page->report->unit_usec);
}

static int write_page(struct page *page, struct histogram_set *set)
{
    struct invocation *call = page->tracer->call;
    int result = histograms_read(&page->tracer->run, set, call->err);
    page->time_usec = realtime_usec();
    if (option_given(call, 'T')) {
        output_newline(call->out);
        output_line(call->out, "%s", format_clock(page->time_usec).text);
    }
    if (set->count == 0)
        output_line(call->out, "no %s in any container", page->tracer->subject);
    VEC_FOREACH (row, set)
        (call->out->json ? write_json : write_text)(page, row);
    return result ?: output_flush(call->out, call->err);
}

int histogram_report_run(struct tracer *tracer, const struct histogram_report *report)
{
    struct trace_session *trace = &tracer->trace;
    struct page page = {tracer, report, .disks.root_fd = tracer->call->host->root_fd};
    AUTO(histograms_free) struct histogram_set set = {0};
    tracer_announce(tracer);
    uint64_t last = trace->started_usec, step = report->interval_usec;
    int result = 0;
    for (uint64_t written = 1; result == 0 && !trace->stopped_usec; written++) {
        uint64_t end = tracer->deadline_usec, elapsed = monotonic_usec() - trace->started_usec;
        if (step)
            end = MIN(end, trace->started_usec + (elapsed / step + 1) * step);
        int ran = trace_wait(trace, end, NULL, tracer->call->err);
        uint64_t now = monotonic_usec();
        if (ran < 0 || interrupted() || end == tracer->deadline_usec || written == report->count)
            trace_stop(trace);
        else
            trace_catch_up(trace);
        page.interval_usec = now - last;
        last = now;
        result = write_page(&page, &set) ?: ran;
    }
    warn_of_gaps(trace, trace_lost(trace));
    block_devices_free(&page.disks);
    return result;
}
