#include "applets/common/survey.h"
#include "base/cleanup.h"
#include "base/units.h"
#include "output/record.h"

enum {
    WINDOW_COLUMN = 6
};

static const struct column columns[] = {
    {.key = "resource", .header = "RESOURCE"},
    {.key = "kind",
     .header = "KIND",
     "some: at least one task waited; full: every task that had work waited"},
    {"avg10_pct", "AVG10", "the kernel's running averages, which lag", .right = true},
    {"avg60_pct", "AVG60", .right = true},
    {"avg300_pct", "AVG300", .right = true},
    {"total_usec", "TOTAL", "stalled over its life", .right = true},
    [WINDOW_COLUMN] = {"window_pct", "WINDOW%", "the exact share of DURATION", .right = true},
    {0},
};

static void add_row(struct table *table, const struct subject *subject,
                    enum pressure_resource resource, bool is_full)
{
    const struct pressure *before = &subject->before.pressure[resource];
    const struct pressure *now = &subject->now.pressure[resource];
    struct stall stall = is_full ? now->full : now->some;
    struct value window = NO_VALUE;
    if (subject_has_window(subject))
        window = value_real(stall_pct(is_full ? before->full : before->some, stall,
                                      subject->now.usec - subject->before.usec));
    table_add(table,
              (struct value[]){value_text(pressure_resource_name(resource)),
                               value_text(is_full ? "full" : "some"), value_real(stall.avg10),
                               value_real(stall.avg60), value_real(stall.avg300),
                               value_figure(stall.total_usec), window});
}

static int run(struct invocation *call)
{
    AUTO_SURVEY struct survey survey = {0};
    int result = survey_take(call, PART(USAGE_PRESSURE), &survey);
    if (result < 0)
        return result;
    const struct subject *subject = survey.items;
    bool has_any = false;
    for (int resource = 0; resource < PRESSURE_RESOURCE_COUNT; resource++)
        has_any |= figure_is_known(subject->now.pressure[resource].some.total_usec);
    if (!has_any && (result = subject_require(subject, USAGE_PRESSURE, call->err)) < 0)
        return result;
    subject_explain(subject, call->out);

    struct column shown[ARRAY_LENGTH(columns)];
    memcpy(shown, columns, sizeof(columns));
    if (!subject_has_window(subject))
        shown[WINDOW_COLUMN].header = NULL;
    struct table table;
    table_begin(&table, call->out, NULL, shown);
    for (int resource = 0; resource < PRESSURE_RESOURCE_COUNT; resource++) {
        add_row(&table, subject, resource, false);
        add_row(&table, subject, resource, true);
    }
    table_end(&table);
    return STATUS_OK;
}

DEFINE_APPLET(psi) = {
    .name = "psi",
    .group = GROUP_LIMITS,
    .summary = "time stalled on CPU, memory and I/O",
    .operands = "[DURATION]",
    .description = "Reads the pressure files of its cgroup in the v2 hierarchy, which a hybrid "
                   "host has too. CPU stall includes the time that it was throttled.",
    .examples = EXAMPLES({"api psi 5", "what it waited for in the next five seconds"}),
    .columns = columns,
    .max_operands = 1,
    .flags = APPLET_MEASURES_SANDBOX,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
