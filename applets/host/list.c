#include "cli/identity.h"
#include "cli/options.h"
#include "target/discover.h"

static void add_row(struct table *table, const struct target *target)
{
    struct value values[IDENTITY_COLUMN_COUNT];
    identity_values(target, values);
    table_add(table, values);
}

static int run(struct invocation *call)
{
    AUTO(target_list_close) struct target_list all = {0};
    int result = call->target ? 0 : targets_open_all(call->host, false, &all, call->err);
    if (result < 0 && all.count == 0)
        return result;

    struct table table;
    table_begin(&table, call->out, NULL, identity_columns);
    if (call->target)
        add_row(&table, call->target);
    VEC_FOREACH (target, &all)
        add_row(&table, target);
    table_end(&table);
    return result < 0 ? error_context(call->err, result, "the list is incomplete") : STATUS_OK;
}

DEFINE_APPLET(list) = {
    .name = "list",
    .group = GROUP_HOST,
    .summary = "the containers on this host",
    .description = "Reads the runtimes' state files, so it answers while their daemons hang.",
    .examples = EXAMPLES({"list", "every running container"}),
    .columns = identity_columns,
    .flags = APPLET_COVERS_ALL | APPLET_ACCEPTS_SANDBOX,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
