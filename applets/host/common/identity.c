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
    {.key = "age_usec", .header = "AGE", .right = true},
    {.key = "namespace", .header = "NAMESPACE"},
    {.key = "health", .header = "HEALTH"},
    {.key = "restarts", .header = "RESTARTS", .right = true},
    {.key = "exit_status", .header = "EXIT", .help = "of the last run that ended", .right = true},
};

static struct value health_value(const struct target *target, struct identity_reader *reader)
{
    struct error err = {0};
    health_free(&reader->health);
    if (container_read_health(target->host, &target->container, &reader->daemon_hangs,
                              &reader->health, &err) == 0)
        return value_optional_text(reader->health.status);
    output_explain_unknown(reader->out, "%s", err.message);
    return UNKNOWN_VALUE;
}

const char *identity_cgroup(const struct target *target)
{
    int controller =
        target->cgroups.of[CGROUP_UNIFIED] ? CGROUP_UNIFIED : target_member_controller(target);
    return controller < 0 ? NULL : target->cgroups.of[controller];
}

void identity_values(const struct target *target, struct identity_reader *reader,
                     struct value values[IDENTITY_COLUMN_COUNT])
{
    const struct container *container = &target->container;
    const struct container *ended = container_last_ended(container) ?: container;
    AUTO(cgroup_close) struct cgroup unified = {0};
    bool has_id = target_open_cgroup(target, CGROUP_UNIFIED, &unified, NULL) == 0;
    const struct value row[IDENTITY_COLUMN_COUNT] = {
        value_text(container->name),
        value_optional_text(container->id),
        value_text(container->runtime),
        value_text(container_state_name(container->state)),
        container->host_pid ? value_int(container->host_pid) : NO_VALUE,
        value_optional_text(container->image),
        value_optional_text(identity_cgroup(target)),
        has_id ? value_figure(cgroup_id(&unified)) : NO_VALUE,
        value_optional_text(container->pod),
        container_is_live(container)
            ? value_uint(boottime_usec() - ticks_to_usec(container->start_ticks))
            : NO_VALUE,
        value_optional_text(container->namespace),
        reader->skips_health ? NO_VALUE : health_value(target, reader),
        value_optional(value_figure(container->restarts)),
        value_optional(value_figure(ended->exit_status)),
    };
    memcpy(values, row, sizeof(row));
}

void identity_recorded_values(const struct past_run *run,
                              struct value values[IDENTITY_COLUMN_COUNT])
{
    const struct recorded *then = &run->run;
    bool is_down = recorded_is_down(then);
    const struct value row[IDENTITY_COLUMN_COUNT] = {
        value_text(run->name.name),
        value_optional_text(run->name.id),
        value_optional_text(run->name.runtime),
        value_optional_text(then->state),
        is_down ? NO_VALUE : value_figure(then->host_pid),
        value_optional_text(then->image),
        value_optional_text(then->cgroup),
        value_optional(value_figure(then->cgroup_id)),
        value_optional_text(run->name.pod),
        is_down ? NO_VALUE : value_figure(then->sample.age_usec),
        value_optional_text(run->name.namespace),
        then->health.problem ? UNKNOWN_VALUE : value_optional_text(then->health.status),
        value_optional(value_figure(then->restarts)),
        value_optional(value_figure(then->exit_status)),
    };
    memcpy(values, row, sizeof(row));
}

void identity_reader_free(struct identity_reader *reader)
{
    health_free(&reader->health);
}
