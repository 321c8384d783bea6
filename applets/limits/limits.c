#include <inttypes.h>
#include <math.h>

#include "applets/common/survey.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "collect/processes.h"
#include "collect/resources/capacity.h"
#include "diagnose/throttling.h"
#include "output/record.h"

/* Writes each limit as a row of text or as keys of one JSON object. */
struct sheet {
    struct output *out;
    struct table table;
};

struct row {
    const char *label;
    const char *stem; /* of the JSON keys: STEM UNIT, STEM_used UNIT, STEM_limited_by */
    const char *unit; /* as the ending of a key */
    struct value limit;
    struct value used;
    const char *set_by;
    const char *note; /* in place of `set_by`, in the text */
};

static const struct column columns[] = {
    {.header = "RESOURCE"},
    {.header = "LIMIT", .help = "the tightest over its cgroup and every ancestor", .right = true},
    {.header = "USAGE", .help = "its own; for CPU and I/O the rate over DURATION", .right = true},
    {.header = "SET-BY"},
    {0},
};

static void add_row(struct sheet *sheet, struct row row)
{
    if (sheet->out->json) {
        if (!row.stem)
            return;
        record_field(sheet->out, short_text_of("%s%s", row.stem, row.unit).text, row.limit);
        record_field(sheet->out, short_text_of("%s_used%s", row.stem, row.unit).text, row.used);
        record_field(sheet->out, short_text_of("%s_limited_by", row.stem).text,
                     value_optional_text(row.set_by));
        return;
    }
    AUTO_BUFFER struct buffer limit = {0};
    AUTO_BUFFER struct buffer used = {0};
    value_format(&limit, row.unit, row.limit);
    value_format(&used, row.unit, row.used);
    table_add(&sheet->table,
              (struct value[]){
                  value_text(row.label),
                  row.limit.type == VALUE_UNKNOWN ? row.limit : value_text(buffer_text(&limit)),
                  row.used.type == VALUE_UNKNOWN ? row.used : value_text(buffer_text(&used)),
                  value_optional_text(row.note ?: row.set_by)});
}

static void add_setting(struct sheet *sheet, const char *label, const char *key, struct value value,
                        const char *set_by)
{
    if (sheet->out->json)
        record_field(sheet->out, key, value);
    else
        add_row(sheet, (struct row){label, NULL, key, value, NO_VALUE, set_by, NULL});
}

/* A shared limit is as near as everything beneath it makes it, whatever this container uses. */
static void add_tightest(struct sheet *sheet, struct row row, const struct tightest_limit *limit)
{
    AUTO_BUFFER struct buffer note = {0};
    if (figure_is_known(limit->limit) && figure_is_known(limit->headroom)) {
        buffer_printf(&note, "%s (", limit->set_by ?: "an ancestor");
        value_format(&note, row.unit, value_figure(limit->headroom));
        buffer_add_text(&note, " left");
        if (limit->headroom_at && limit->headroom_at != limit->set_by)
            buffer_printf(&note, " in %s", limit->headroom_at);
        buffer_add_char(&note, ')');
    }
    row.limit = value_figure(limit->limit);
    row.set_by = limit->set_by;
    row.note = note.data;
    add_row(sheet, row);
    if (sheet->out->json)
        record_field(sheet->out, short_text_of("%s_headroom%s", row.stem, row.unit).text,
                     value_figure(limit->headroom));
}

static void add_cpu(struct sheet *sheet, const struct subject *subject)
{
    AUTO(cpu_capacity_free) struct cpu_capacity capacity = {0};
    cpu_capacity_read(subject->target, &subject->now, &capacity);
    struct value used = NO_VALUE;
    if (subject_has_window(subject))
        used = value_real(usage_cores(&subject->before, &subject->now));
    add_row(sheet, (struct row){"cpu", "cpu", "_cores", value_real(capacity.cores), used,
                                capacity.limited_by, NULL});

    struct cpu_level level = {0};
    struct figure burst = UNKNOWN_FIGURE;
    struct figure weight = UNKNOWN_FIGURE;
    const struct cgroup *own = subject->probe.cpu.levels.items;
    if (subject->now.cpu.count > 0) {
        const struct cpu_level *tightest = cpu_tightest_level(&subject->now.cpu);
        level = *tightest;
        burst = cpu_burst_limit_usec(&own[tightest - subject->now.cpu.items]);
        weight = cpu_weight(own);
    }
    const char *quota_by = cpu_level_has_quota(&level) ? level.path : NULL;
    add_setting(sheet, "  quota", "cpu_quota_usec", value_figure(level.quota.quota_usec), quota_by);
    add_setting(sheet, "  period", "cpu_period_usec",
                value_optional(value_figure(level.quota.period_usec)), quota_by);
    add_setting(sheet, "  burst", "cpu_burst_usec", value_optional(value_figure(burst)),
                burst.value ? quota_by : NULL);
    bool is_v1 = own && cgroup_is_v1(own);
    add_setting(sheet, is_v1 ? "  shares" : "  weight", is_v1 ? "cpu_shares" : "cpu_weight",
                value_optional(value_figure(weight)),
                own && figure_is_known(weight) ? own->path : NULL);
    add_setting(sheet, "  cpuset", "cpuset", value_optional_text(capacity.cpus),
                capacity.cpuset_by);
}

static void add_memory(struct sheet *sheet, const struct subject *subject)
{
    const struct memory_limits *limits = &subject->now.memory_limits;
    struct value current = value_figure(subject->now.memory.current);
    add_tightest(sheet, (struct row){"memory", "memory", "_bytes", .used = current}, &limits->max);
    add_tightest(sheet, (struct row){"  high", "memory_high", "_bytes", .used = current},
                 &limits->high);
    add_setting(sheet, "  low", "memory_low_bytes", value_optional(value_figure(limits->low)),
                limits->low.value ? subject->probe.memory.items[0].path : NULL);
    add_tightest(sheet,
                 (struct row){"  swap", "swap", "_bytes",
                              .used = value_optional(value_figure(subject->now.memory.swap))},
                 &limits->swap);
}

static void add_io_limit(struct sheet *sheet, const struct subject *subject, const char *name,
                         const struct io_device *device, enum io_counter counter)
{
    static const char *const kinds[] = {"rbps", "wbps", "riops", "wiops"};
    struct value rate = NO_VALUE;
    if (subject_has_window(subject)) {
        double moved = usage_rate(&subject->before, &subject->now, figure_of(0),
                                  io_device_delta(&subject->before.io, device, counter));
        rate = isnan(moved) ? UNKNOWN_VALUE : value_uint((uint64_t)moved);
    }
    struct value limit = value_figure(device->limits[counter]);
    if (!sheet->out->json) {
        AUTO_FREE char *label = xasprintf("io %s %s", name, kinds[counter]);
        add_row(sheet, (struct row){label, NULL, counter <= IO_WRITE_BYTES ? "_bytes" : "", limit,
                                    rate, device->limited_by[counter], NULL});
        return;
    }
    record_begin_object(sheet->out, NULL);
    record_field(sheet->out, "device", value_text(name));
    record_field(sheet->out, "kind", value_text(kinds[counter]));
    record_field(sheet->out, "limit", limit);
    record_field(sheet->out, "used", rate);
    record_field(sheet->out, "limited_by", value_optional_text(device->limited_by[counter]));
    record_end(sheet->out);
}

static void add_io(struct sheet *sheet, const struct subject *subject)
{
    if (subject->now.problems[USAGE_IO_LIMITS]) {
        add_setting(sheet, "io", "io", UNKNOWN_VALUE, NULL);
        return;
    }
    AUTO(block_devices_free)
    struct block_devices known = {.root_fd = subject->target->host->root_fd};
    size_t count = 0;
    if (sheet->out->json)
        record_begin_array(sheet->out, "io");
    VEC_FOREACH (device, &subject->now.io) {
        for (int counter = 0; counter < IO_COUNTER_COUNT; counter++) {
            if (device->limits[counter].state == FIGURE_UNLIMITED)
                continue;
            add_io_limit(sheet, subject, block_device_name(&known, device->number), device,
                         counter);
            count++;
        }
    }
    if (sheet->out->json)
        record_end(sheet->out);
    else if (count == 0)
        add_setting(sheet, "io", "io", value_figure(UNLIMITED_FIGURE), NULL);
}

/* Each process has a limit of its own, so this is the one that is nearest to it. */
static void add_open_files(struct sheet *sheet, const struct target *target)
{
    AUTO_PROCESSES struct process_list list = {0};
    struct row row = {"open files", "open_files", "", UNKNOWN_VALUE, UNKNOWN_VALUE, NULL, NULL};
    const struct process *nearest = NULL;
    double nearest_share = -1;
    AUTO_BUFFER struct buffer problem = {0};
    if (processes_collect(target, PROCESS_STATUS | PROCESS_OPEN_FILES, &list, NULL) == 0 &&
        processes_describe_problem(&list, &problem) < 0)
        output_explain_unknown(sheet->out, "%s", buffer_text(&problem));
    VEC_FOREACH (process, &list) {
        double share = figure_ratio(process->open_files, process->open_files_limit);
        if (share > nearest_share) {
            nearest = process;
            nearest_share = share;
        }
    }
    AUTO_FREE char *set_by = NULL;
    if (nearest && problem.length == 0) {
        set_by = xasprintf("RLIMIT_NOFILE of PID %d (%s)", nearest->pid, nearest->stat.comm);
        row.limit = value_figure(nearest->open_files_limit);
        row.used = value_figure(nearest->open_files);
        row.set_by = set_by;
    }
    add_row(sheet, row);
}

static int run(struct invocation *call)
{
    AUTO_SURVEY struct survey survey = {0};
    unsigned parts =
        ALL_USAGE_PARTS & ~(PART(USAGE_MEMORY_EVENTS) | PART(USAGE_PRESSURE) | PART(USAGE_TRAFFIC));
    int result = survey_take(call, parts, &survey);
    if (result < 0)
        return result;
    struct subject *subject = survey.items;
    /* Only I/O rates need the counters, which cgroup v1 does not keep until there is a limit. */
    free(subject->now.problems[USAGE_IO]);
    free(subject->before.problems[USAGE_IO]);
    subject->now.problems[USAGE_IO] = subject->before.problems[USAGE_IO] = NULL;
    subject_explain(subject, call->out);

    struct sheet sheet = {.out = call->out};
    if (call->out->json)
        record_begin_object(call->out, NULL);
    else
        table_begin(&sheet.table, call->out, NULL, columns);
    add_cpu(&sheet, subject);
    add_memory(&sheet, subject);
    add_tightest(&sheet,
                 (struct row){"pids", "pids", "", .used = value_figure(subject->now.pids.current)},
                 &subject->now.pids.max);
    add_io(&sheet, subject);
    add_open_files(&sheet, call->target);
    if (call->out->json)
        record_end(call->out);
    else
        table_end(&sheet.table);
    return STATUS_OK;
}

DEFINE_APPLET(limits) = {
    .name = "limits",
    .group = GROUP_LIMITS,
    .summary = "its true limits, each beside its usage and the cgroup that sets it",
    .operands = "[DURATION]",
    .description = "cpu is the lesser of the quota and the cpuset. pids counts threads. open files "
                   "is for the process that is nearest to its own limit.",
    .examples = EXAMPLES({"api limits", "what it may use"},
                         {"api limits 2", "with its CPU and I/O rates too"}),
    .columns = columns,
    .max_operands = 1,
    .flags = APPLET_MEASURES_SANDBOX,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
