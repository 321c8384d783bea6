#include "applets/host/common/identity.h"
#include "cli/options.h"
#include "container/targets.h"

static void add_row(struct table *table, const struct target *target)
{
    if (table->hide_header) {
        table_add(table, (struct value[]){value_text(target->container.name)});
        return;
    }
    struct value values[IDENTITY_COLUMN_COUNT];
    identity_values(target, values);
    table_add(table, values);
}

static int run(struct invocation *call)
{
    AUTO(target_list_close) struct target_list all = {0};
    bool lists_all = option_given(call, 'a');
    int result = call->target ? 0 : targets_open_all(call->host, lists_all, &all, call->err);
    if (result < 0 && all.count == 0)
        return result;

    struct table table;
    static const struct column names_only[] = {{.key = "name", .header = "NAME"}, {0}};
    bool is_quiet = option_given(call, 'q');
    table_begin(&table, call->out, NULL, is_quiet ? names_only : identity_columns);
    table.hide_header = table.never_cut = is_quiet;
    if (call->target)
        add_row(&table, call->target);
    VEC_FOREACH (target, &all)
        if (lists_all || !target->container.is_pause)
            add_row(&table, target);
    table_end(&table);
    if (all.damage)
        output_warn("a container may lack its name: %s", all.damage);
    return result < 0 ? error_context(call->err, result, "the list is incomplete") : STATUS_OK;
}

DEFINE_APPLET(list) = {
    .name = "list",
    .group = GROUP_HOST,
    .summary = "the containers on this host",
    .description = "Reads the runtimes' state files, so it answers while their daemons hang.",
    .examples = EXAMPLES({"list", "every running container"}),
    .options =
        (const struct option_spec[]){
            {'a', "all", NULL, "also stopped containers, and the pause containers of pods"},
            {'q', "quiet", NULL, "only the names"},
            {0},
        },
    .columns = identity_columns,
    .flags = APPLET_COVERS_ALL | APPLET_ACCEPTS_SANDBOX,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
