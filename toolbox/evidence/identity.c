#include "evidence/identity.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

/* How often to read the record again while it still says that the run goes on. */
enum {
    ENDING_TRIES = 5
};

void identity_take(const struct target *target, struct identity *identity)
{
    const struct container *container = &target->container;
    *identity = (struct identity){
        .name = xstrdup(container->name),
        .id = copy_of(container->id),
        .runtime = xstrdup(container->runtime),
        .image = copy_of(container->image),
        .pod = copy_of(container->pod),
        .namespace = copy_of(container->namespace),
        .short_name = copy_of(container->short_name),
        .project = copy_of(container->project),
        .owner_uid = figure_of(container->owner_uid),
        .state = xstrdup(container_state_name(container->state)),
        .cgroup_layout = xstrdup(cgroup_layout_name(&target->host->cgroups)),
        .sandbox = copy_of(container->sandbox),
        .restarts = container->restarts,
        .exit_status = container->exit_status,
        .restart_is_isolated = figure_of(container_restart_is_isolated(container)),
        .oom_killed = container->oom_killed,
        .exited_in_window = figure_of(false),
        .never_started = figure_of(container->never_started),
        .records_ports = figure_of(text_equal(container->runtime, "docker") && !container->pod),
    };
    if (container_is_live(container)) {
        identity->host_pid = figure_of((uint64_t)container->host_pid);
        identity->start_ticks = figure_of(container->start_ticks);
        identity->age_usec = figure_of(boottime_usec() - ticks_to_usec(container->start_ticks));
    }
    VEC_FOREACH (port, &container->ports)
        VEC_PUSH(&identity->ports, {xstrdup(*port)});
}

static void change_state(struct identity *identity, enum container_state state)
{
    if (text_equal(identity->state, container_state_name(state)))
        return;
    free(identity->earlier_state);
    identity->earlier_state = identity->state;
    identity->state = xstrdup(container_state_name(state));
}

void identity_update(const struct target *target, struct identity *identity)
{
    AUTO(cgroup_close) struct cgroup freezer = {0};
    if (target_open_cgroup(target, CGROUP_FREEZER, &freezer, NULL) == 0)
        change_state(identity, cgroup_is_frozen(&freezer) ? CONTAINER_PAUSED : CONTAINER_RUNNING);
}

void identity_take_ending(const struct roster *roster, const struct roster_entry *entry,
                          struct identity *identity, struct target *recorded)
{
    const struct container *ended = &entry->target->container;
    bool was_live = container_is_live(ended);
    identity->exited_in_window = figure_of(was_live);
    if (was_live)
        string_replace(&identity->state, container_state_name(CONTAINER_EXITED));
    /* Only an engine that counts restarts also writes down how a run ended. */
    bool is_on_record = ended->state != CONTAINER_EXITED || figure_is_known(ended->exit_status) ||
                        ended->never_started;
    if (!figure_is_known(ended->restarts) || (!was_live && is_on_record))
        return;
    for (int try = 0; try < ENDING_TRIES; try++) {
        AUTO(container_free) struct container record = {0};
        if (!roster_read_ending(roster, entry, &record))
            return;
        identity->restarts = record.restarts;
        identity->exit_status = record.exit_status;
        identity->oom_killed = record.oom_killed;
        bool restarts =
            record.state == CONTAINER_RESTARTING || record.restarts.value > ended->restarts.value;
        bool is_written = restarts || !container_is_live(&record);
        record.last_host_pid = ended->host_pid ?: record.last_host_pid;
        target_close(recorded);
        target_open(roster->host, TARGET_CONTAINER, &record, recorded, NULL);
        if (restarts)
            string_replace(&identity->state, container_state_name(CONTAINER_RESTARTING));
        if (is_written || interrupted())
            return;
    }
}
