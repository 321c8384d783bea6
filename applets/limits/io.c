#include "applets/common/survey.h"
#include "base/cleanup.h"

enum {
    FIRST_COUNTER = 1,
    FIRST_RATE = FIRST_COUNTER + IO_COUNTER_COUNT,
    FIRST_LIMIT = FIRST_RATE + IO_COUNTER_COUNT,
    LIMITED_BY = FIRST_LIMIT + IO_COUNTER_COUNT,
    BENEATH,
    COLUMN_COUNT,
};

static void format_byte_rate(struct buffer *cell, struct value value)
{
    value_format(cell, "_bytes",
                 value.type == VALUE_REAL ? value_uint((uint64_t)value.real) : value);
}

static const struct column columns[] = {
    {.key = "device", .header = "DEVICE"},
    {"read_bytes", "READ", "over its life; with a DURATION, each second", .right = true},
    {"write_bytes", "WRITTEN", .right = true},
    {"reads", "READS", .right = true},
    {"writes", "WRITES", .right = true},
    {"rbps", "READ/s", .right = true, .format = format_byte_rate},
    {"wbps", "WRITTEN/s", .right = true, .format = format_byte_rate},
    {"riops", "READS/s", .right = true},
    {"wiops", "WRITES/s", .right = true},
    {"limit_rbps", "MAX-RBPS", "the tightest limits, each second", .right = true,
     .format = format_byte_rate},
    {"limit_wbps", "MAX-WBPS", .right = true, .format = format_byte_rate},
    {"limit_riops", "MAX-RIOPS", .right = true},
    {"limit_wiops", "MAX-WIOPS", .right = true},
    {.key = "limited_by", .header = NULL},
    {.key = "beneath",
     .header = "BENEATH",
     "the listed device that passes this I/O on; the total counts it there"},
    {0},
};

static struct value rate_value(const struct subject *subject, struct figure moved)
{
    if (!subject_has_window(subject))
        return NO_VALUE;
    if (subject->before.problems[USAGE_IO])
        return UNKNOWN_VALUE;
    return value_real(usage_rate(&subject->before, &subject->now, figure_of(0), moved));
}

static void add_device(struct table *table, const struct subject *subject,
                       const struct io_device *device, struct block_devices *known)
{
    struct value values[COLUMN_COUNT] = {value_text(block_device_name(known, device->number))};
    const char *limited_by = NULL;
    for (int i = 0; i < IO_COUNTER_COUNT; i++) {
        values[FIRST_COUNTER + i] = value_figure(device->counters[i]);
        values[FIRST_RATE + i] =
            rate_value(subject, io_device_delta(&subject->before.io, device, i));
        values[FIRST_LIMIT + i] = subject->now.problems[USAGE_IO_LIMITS]
                                      ? UNKNOWN_VALUE
                                      : value_figure(device->limits[i]);
        limited_by = limited_by ?: device->limited_by[i];
    }
    const struct io_device *above = io_device_above(&subject->now.io, device, known);
    values[LIMITED_BY] = value_optional_text(limited_by);
    values[BENEATH] = above ? value_text(block_device_name(known, above->number)) : NO_VALUE;
    table_add(table, values);
}

static void add_total(struct table *table, const struct subject *subject,
                      struct block_devices *known)
{
    struct value values[COLUMN_COUNT] = {value_text("total")};
    for (int i = FIRST_LIMIT; i < COLUMN_COUNT; i++)
        values[i] = NO_VALUE;
    for (int i = 0; i < IO_COUNTER_COUNT; i++) {
        values[FIRST_COUNTER + i] = value_figure(io_total(NULL, &subject->now.io, i, known));
        values[FIRST_RATE + i] =
            rate_value(subject, io_total(&subject->before.io, &subject->now.io, i, known));
    }
    table_add(table, values);
}

static int run(struct invocation *call)
{
    AUTO_SURVEY struct survey survey = {0};
    int result = survey_take(call, PART(USAGE_IO) | PART(USAGE_IO_LIMITS), &survey)
                     ?: subject_require(survey.items, USAGE_IO, call->err);
    if (result < 0)
        return result;
    const struct subject *subject = survey.items;
    subject_explain(subject, call->out);
    if (subject->now.io.count == 0 && !call->out->json) {
        output_line(call->out, "%s has done no block I/O, and has no I/O limit.",
                    call->target->container.name);
        return STATUS_OK;
    }

    struct column shown[ARRAY_LENGTH(columns)];
    memcpy(shown, columns, sizeof(columns));
    for (int i = 0; i < IO_COUNTER_COUNT; i++)
        shown[(subject_has_window(subject) ? FIRST_COUNTER : FIRST_RATE) + i].header = NULL;

    AUTO(block_devices_free) struct block_devices known = {.root_fd = call->host->root_fd};
    struct table table;
    table_begin(&table, call->out, NULL, shown);
    VEC_FOREACH (device, &subject->now.io)
        add_device(&table, subject, device, &known);
    if (subject->now.io.count > 1 && !call->out->json)
        add_total(&table, subject, &known);
    table_end(&table);
    return STATUS_OK;
}

DEFINE_APPLET(io) = {
    .name = "io",
    .group = GROUP_LIMITS,
    .summary = "block I/O and its limits, for each device",
    .operands = "[DURATION]",
    .description = "Counts what reached a block device; reads that the page cache served are not "
                   "in it. On cgroup v1, buffered writes are not charged to the container.",
    .examples = EXAMPLES({"api io", "totals over its life"},
                         {"api io 5", "rates beside the limits"}),
    .columns = columns,
    .max_operands = 1,
    .flags = APPLET_MEASURES_SANDBOX,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
