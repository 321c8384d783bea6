#include "applets/host/common/identity.h"

#include "base/clock.h"

#include "base/text.h"

static void format_short_id(struct buffer *cell, struct value id)
{
    bool is_hash = strspn(id.text, "0123456789abcdef") == 64;
    buffer_printf(cell, "%.*s", is_hash ? 12 : (int)strlen(id.text), id.text);
}

const struct column identity_columns[IDENTITY_COLUMN_COUNT + 1] = {
    {.key = "name", .header = "NAME"},
    {.key = "id", .header = "ID", .format = format_short_id},
    {.key = "runtime", .header = "RUNTIME"},
    {.key = "state", .header = "STATE"},
    {.key = "host_pid", .header = "PID", .right = true},
    {.key = "image", .header = "IMAGE"},
    {.key = "cgroup"},
    {.key = "cgroup_id"},
    {.key = "pod", .header = "POD"},
    {.key = "namespace"},
    {.key = "age_usec", .header = "AGE", .right = true},
};

void identity_values(const struct target *target, struct value values[IDENTITY_COLUMN_COUNT])
{
    const struct container *container = &target->container;
    int controller =
        target->cgroups.of[CGROUP_UNIFIED] ? CGROUP_UNIFIED : target_member_controller(target);
    AUTO(cgroup_close) struct cgroup unified = {0};
    bool has_id = target_open_cgroup(target, CGROUP_UNIFIED, &unified, NULL) == 0;
    const struct value row[IDENTITY_COLUMN_COUNT] = {
        value_text(container->name),
        value_optional_text(container->id),
        value_text(container->runtime),
        value_text(container_state_name(container->state)),
        container->host_pid ? value_int(container->host_pid) : NO_VALUE,
        value_optional_text(container->image),
        value_optional_text(controller < 0 ? NULL : target->cgroups.of[controller]),
        has_id ? value_figure(cgroup_id(&unified)) : NO_VALUE,
        value_optional_text(container->pod),
        value_optional_text(container->namespace),
        container_is_live(container)
            ? value_uint(boottime_usec() - ticks_to_usec(container->start_ticks))
            : NO_VALUE,
    };
    memcpy(values, row, sizeof(row));
}
