#include "cli/identity.h"
#include "cli/options.h"
#include "output/record.h"

static int run(struct invocation *call)
{
    const struct target *target = call->target;
    struct output *out = call->out;
    struct value values[IDENTITY_COLUMN_COUNT];
    identity_values(target, values);

    record_begin_object(out, NULL);
    record_fields(out, identity_columns, values);
    record_field(out, "cgroup_layout", value_text(cgroup_layout_name(&call->host->cgroups)));
    record_begin_object(out, "cgroups");
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++)
        record_field(out, cgroup_controller_name(controller),
                     value_optional_text(target->cgroups.of[controller]));
    record_end(out);
    record_end(out);
    return STATUS_OK;
}

DEFINE_APPLET(info) = {
    .name = "info",
    .group = GROUP_HOST,
    .summary = "a container's identity, state and cgroups",
    .examples = EXAMPLES({"api info", "what is known of api"}, {"api", "the same"}),
    .flags = APPLET_ACCEPTS_STOPPED | APPLET_ACCEPTS_SANDBOX,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
