#include "applets/limits/top/ranking.h"

#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "collect/resources/capacity.h"

const struct ranking_order ranking_orders[] = {
    {"cpu", 'c', "cpu_pct", "cpu_pct"},
    {"throttle", 't', "throttled_pct", NULL},
    {"mem", 'm', "working_set_bytes", "rss_bytes"},
    {"io", 'i', "io_bytes_per_sec", NULL},
    {"net", 'n', "net_bytes_per_sec", NULL},
    {"pids", 'p', "pids", "threads"},
    {"pressure", 's', "pressure_pct", NULL},
    {"name", 'a', "name", "command"},
    {0},
};

static void format_bytes_cell(struct buffer *cell, struct value value)
{
    value_format(cell, "_bytes", value);
}

const struct column container_ranking_columns[] = {
    {.key = "name", .header = "NAME"},
    {"cpu_pct", "CPU%", "100 is one CPU", .right = true},
    {"quota_cores", "QUOTA", "the tightest CPU quota, in CPUs", .right = true},
    {"throttled_pct", "THROTTLED%", "the share of periods, at the level that throttles most",
     .right = true},
    {"working_set_bytes", "MEM", "the working set: usage less inactive page cache", .right = true},
    {"limit_bytes", "LIMIT", .right = true},
    {"io_bytes_per_sec", "IO/s", "read and written", .right = true, .format = format_bytes_cell},
    {"net_bytes_per_sec", "NET/s",
     "received and sent in its network namespace, which a pod shares; a dash on the host's",
     .right = true, .format = format_bytes_cell},
    {"pids", "PIDS", .right = true},
    {"pressure_pct", "STALL%", "time that a task waited for CPU, memory or I/O: the largest",
     .right = true},
    {0},
};

static const struct column process_columns[] = {
    {"pid", "PID", .right = true},
    {.key = "host_pid"},
    {.key = "state", .header = "S"},
    {"cpu_pct", "CPU%", .right = true},
    {"cpu_of_limit_pct", "%LIMIT", .right = true},
    {"rss_bytes", "RSS", .right = true},
    {"rss_of_limit_pct", "%LIMIT", .right = true},
    {"threads", "THREADS", .right = true},
    {.key = "command", .header = "COMMAND"},
    {0},
};

enum {
    CELLS_MAX = ARRAY_LENGTH(container_ranking_columns)
};

struct row {
    struct value cells[CELLS_MAX];
    struct value rank;
};

struct rows {
    VEC_OF(struct row);
};

/* Text rises and figures fall. The first cell, a name or a PID, keeps equal rows still. */
static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = a->rank.type == VALUE_TEXT ? value_compare(a->rank, b->rank)
                                           : value_compare(b->rank, a->rank);
    return order ?: value_compare(a->cells[0], b->cells[0]);
}

static void write_rows(struct output *out, const char *key, const struct column *columns,
                       struct rows *rows, const char *sort_key, size_t max_rows)
{
    for (size_t column = 0; columns[column].key; column++)
        if (text_equal(columns[column].key, sort_key))
            VEC_FOREACH (row, rows)
                row->rank = row->cells[column];
    VEC_SORT(rows, compare_rows);
    struct table table;
    table_begin(&table, out, key, columns);
    for (size_t i = 0; i < MIN(rows->count, max_rows); i++)
        table_add(&table, rows->items[i].cells);
    table_end(&table);
    VEC_FREE(rows);
}

static struct value whole_number(double rate)
{
    return isnan(rate) ? UNKNOWN_VALUE : value_uint((uint64_t)rate);
}

static struct value throttled_share(const struct subject *subject)
{
    AUTO(cpu_sample_free) struct cpu_sample delta = {0};
    cpu_sample_delta(&subject->before.cpu, &subject->now.cpu, &delta);
    if (delta.count == 0 || subject->now.problems[USAGE_THROTTLING])
        return UNKNOWN_VALUE;
    struct cpu_throttling throttling = cpu_throttling_level(&delta)->throttling;
    if (figure_is_known(throttling.periods) && throttling.periods.value == 0)
        return NO_VALUE;
    return value_real(cpu_throttled_pct(throttling));
}

static struct value io_rate(const struct subject *subject, struct block_devices *known)
{
    const struct usage *before = &subject->before;
    const struct usage *now = &subject->now;
    if (before->problems[USAGE_IO] || now->problems[USAGE_IO])
        return UNKNOWN_VALUE;
    struct figure moved = figure_add(io_total(&before->io, &now->io, IO_READ_BYTES, known),
                                     io_total(&before->io, &now->io, IO_WRITE_BYTES, known));
    return whole_number(usage_rate(before, now, figure_of(0), moved));
}

static struct value network_rate(const struct subject *subject)
{
    if (!subject->probe.has_network && !subject->now.problems[USAGE_TRAFFIC])
        return NO_VALUE;
    return whole_number(USAGE_RATE(&subject->before, &subject->now, traffic.received_bytes) +
                        USAGE_RATE(&subject->before, &subject->now, traffic.sent_bytes));
}

static struct value worst_stall(const struct subject *subject)
{
    double worst = 0;
    for (int resource = 0; resource < PRESSURE_RESOURCE_COUNT; resource++) {
        double share =
            stall_pct(subject->before.pressure[resource].some, subject->now.pressure[resource].some,
                      subject->now.usec - subject->before.usec);
        if (isnan(share))
            return UNKNOWN_VALUE;
        worst = fmax(worst, share);
    }
    return value_real(worst);
}

void ranking_write_containers(struct output *out, const struct survey *survey,
                              const struct ranking_order *order, size_t max_rows)
{
    AUTO(block_devices_free) struct block_devices known = {.root_fd = survey->call->host->root_fd};
    struct rows rows = {0};
    VEC_FOREACH (subject, survey) {
        if (subject->is_gone || !subject_has_window(subject))
            continue;
        subject_explain(subject, out);
        const struct usage *now = &subject->now;
        double quota = now->cpu.count ? cpu_quota_cores(cpu_tightest_level(&now->cpu)->quota) : NAN;
        VEC_PUSH(&rows, {.cells = {
                             value_text(subject->target->container.name),
                             value_real(100 * usage_cores(&subject->before, now)),
                             value_real(quota),
                             throttled_share(subject),
                             value_figure(now->memory.working_set),
                             value_figure(now->memory_limits.max.limit),
                             io_rate(subject, &known),
                             network_rate(subject),
                             value_figure(now->pids.current),
                             worst_stall(subject),
                         }});
    }
    write_rows(out, "containers", container_ranking_columns, &rows, order->of_containers, max_rows);
}

static struct value share_of_limit(double used, double limit)
{
    return isinf(limit) ? NO_VALUE : value_real(100 * used / limit);
}

void ranking_write_processes(struct output *out, const struct subject *subject,
                             const struct process_list *processes,
                             const struct ranking_order *order, size_t max_rows)
{
    AUTO(cpu_capacity_free) struct cpu_capacity cpu = {0};
    cpu_capacity_read(subject->target, &subject->now, &cpu);
    double memory = figure_to_double(subject->now.memory_limits.max.limit);
    AUTO(string_list_free) struct string_list texts = {0};
    struct rows rows = {0};
    VEC_FOREACH (process, processes) {
        char *state = xasprintf("%c", process->stat.state);
        char *title = process_title(process);
        VEC_PUSH(&texts, state);
        VEC_PUSH(&texts, title);
        VEC_PUSH(&rows, {.cells = {
                             value_int(process->pid),
                             value_int(process->host_pid),
                             value_text(state),
                             value_real(process->cpu_pct),
                             share_of_limit(process->cpu_pct / 100, cpu.cores),
                             value_figure(process->rss_bytes),
                             share_of_limit(figure_to_double(process->rss_bytes), memory),
                             value_int(process->stat.threads),
                             value_text(title),
                         }});
    }
    write_rows(out, "processes", process_columns, &rows, order->of_processes, max_rows);
}
