#include "applets/limits/top/ranking.h"

#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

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

static struct value io_rate(const struct window *window)
{
    const struct io_sample *moved = &window->moved.io;
    if (window->before.io.counters_problem)
        return UNKNOWN_VALUE;
    return whole_number(window_rate(
        window, figure_add(io_total(moved, IO_READ_BYTES), io_total(moved, IO_WRITE_BYTES))));
}

static struct value network_rate(const struct window *window)
{
    const struct network_sample *moved = &window->moved.network;
    if (moved->is_hosts.value)
        return NO_VALUE;
    return whole_number(window_rate(window, figure_add(moved->received_bytes, moved->sent_bytes)));
}

static struct value worst_stall(const struct window *window)
{
    const struct pressure_sample *moved = &window->moved.pressure;
    double cpu = window_stall_pct(window, moved->cpu_some_usec);
    double memory = window_stall_pct(window, moved->memory_some_usec);
    double io = window_stall_pct(window, moved->io_some_usec);
    return isnan(cpu + memory + io) ? UNKNOWN_VALUE : value_real(fmax(cpu, fmax(memory, io)));
}

void ranking_write_containers(struct output *out, const struct survey *survey,
                              const struct ranking_order *order, size_t max_rows)
{
    struct rows rows = {0};
    VEC_FOREACH (subject, survey) {
        const struct window *window = &subject->window;
        if (!window_has_length(window))
            continue;
        window_explain(window, out);
        const struct sample *moved = &window->moved;
        VEC_PUSH(&rows,
                 {.cells = {
                      value_text(subject->target->container.name),
                      value_real(100 * window_share(window, moved->cpu.usage_usec)),
                      value_real(cpu_level_cores(cpu_tightest_level(&moved->cpu))),
                      moved->cpu.problem ? UNKNOWN_VALUE
                                         : throttled_share_value(cpu_throttling_level(&moved->cpu)),
                      value_figure(moved->memory.working_set_bytes),
                      value_figure(moved->memory.limit_bytes),
                      io_rate(window),
                      network_rate(window),
                      value_figure(moved->pids.current),
                      worst_stall(window),
                  }});
    }
    write_rows(out, "containers", container_ranking_columns, &rows, order->of_containers, max_rows);
}

static struct value share_of_limit(double used, double limit)
{
    return isinf(limit) ? NO_VALUE : value_real(100 * used / limit);
}

void ranking_write_processes(struct output *out, const struct sample *sample,
                             const struct process_list *processes,
                             const struct ranking_order *order, size_t max_rows)
{
    double cores = cpu_capacity(&sample->cpu, &(const char *){NULL});
    double memory = figure_to_double(sample->memory.limit_bytes);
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
                             share_of_limit(process->cpu_pct / 100, cores),
                             value_figure(process->rss_bytes),
                             share_of_limit(figure_to_double(process->rss_bytes), memory),
                             value_int(process->stat.threads),
                             value_text(title),
                         }});
    }
    write_rows(out, "processes", process_columns, &rows, order->of_processes, max_rows);
}
