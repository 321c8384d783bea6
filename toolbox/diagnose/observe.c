#include "diagnose/observe.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "container/targets.h"
#include "diagnose/snapshot.h"
#include "trace/probes/neighbors/neighbors.h"
#include "trace/session.h"

/* How long an engine gets to write down how a container ended. */
#define ENGINE_LAG_USEC (200 * USEC_PER_MSEC)

struct watched {
    const struct target *target;
    struct usage_probe probe;
    struct incident incident;
    bool is_live;
};

struct watch_list {
    VEC_OF(struct watched);
};

static void take_identity(const struct target *target, struct identity_facts *identity)
{
    const struct container *container = &target->container;
    *identity = (struct identity_facts){
        .name = xstrdup(container->name),
        .id = copy_of(container->id),
        .runtime = xstrdup(container->runtime),
        .image = copy_of(container->image),
        .pod = copy_of(container->pod),
        .namespace = copy_of(container->namespace),
        .state = xstrdup(container_state_name(container->state)),
        .cgroup_layout = xstrdup(cgroup_layout_name(&target->host->cgroups)),
        .sandbox = copy_of(container->sandbox),
        .restarts = container->restarts,
        .exit_status = container->exit_status,
        .oom_killed = container->oom_killed,
        .exited_in_window = figure_of(false),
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

static char *culprit_name(enum cause_kind kind, const char *name, const struct host_user *host)
{
    if (kind == CAUSE_CONTAINER)
        return xasprintf("the container %s", name);
    return host->label ? xasprintf("the host's %s", host->label) : xstrdup("the host");
}

static void take_neighbors(const struct neighbors *measured, struct watched *watched)
{
    struct neighbor_facts *facts = &watched->incident.neighbors;
    const struct neighborhood *around = neighbors_of(measured, watched->target);
    if (!around) {
        facts->problem = xstrdup("BPF could not tell its tasks from the host's");
        return;
    }
    facts->waited_usec = figure_of(around->waited_usec);
    const struct cpu_cause *cpu = neighborhood_cpu_culprit(around, measured->window_usec);
    if (cpu) {
        facts->cpu_culprit = culprit_name(cpu->kind, cpu->name, &cpu->host);
        facts->cpu_culprit_usec = figure_of(cpu->usec);
    }
    struct error err = {0};
    if (trace_check_io(watched->target, &err) < 0) {
        facts->io_problem = xstrdup(err.message);
        return;
    }
    const struct io_cause *io = neighborhood_io_culprit(around, measured->window_usec);
    if (!io)
        return;
    const struct io_cause *own = neighborhood_own_io(around, io->disk);
    facts->io_culprit = culprit_name(io->kind, io->name, &io->host);
    facts->io_device = copy_of(io->disk_name);
    facts->io_culprit_usec = figure_of(io->usec);
    facts->io_culprit_bytes = figure_of(io->bytes);
    facts->own_io_usec = own ? figure_of(own->usec) : UNKNOWN_FIGURE;
}

static void measure_window(const struct host *host, const struct target *target,
                           uint64_t window_usec, struct watch_list *all)
{
    struct error problem = {0};
    AUTO(neighbors_close) struct neighbors measured = {0};
    AUTO(trace_close) struct trace_session trace = {0};
    trace_add(&trace, neighbors_prepare(&measured));
    trace_start(&trace, &(struct trace_scope){.host = host, .target = target}, NULL);
    VEC_FOREACH (watched, all)
        if (watched->is_live)
            snapshot_read_counters(watched->target, &watched->probe, &watched->incident.before);

    trace_wait(&trace, monotonic_usec() + window_usec, target, NULL);

    VEC_FOREACH (watched, all)
        if (watched->is_live)
            snapshot_read_counters(watched->target, &watched->probe, &watched->incident.after);
    trace_stop(&trace);
    int traced = probe_check(&measured.run, &problem);
    VEC_FOREACH (watched, all) {
        if (traced < 0)
            watched->incident.neighbors.problem = xstrdup(problem.message);
        else if (watched->is_live)
            take_neighbors(&measured, watched);
    }
}

/* The second snapshot is of nothing, and the engine now knows more than it did. */
static void note_exit(const struct host *host, struct watched *watched)
{
    struct incident *incident = &watched->incident;
    struct incident spoiled = {.after = incident->after};
    incident_free(&spoiled);
    incident->after = (struct snapshot){0};
    incident->identity.exited_in_window = figure_of(true);
    string_replace(&incident->identity.state, container_state_name(CONTAINER_EXITED));
    if (!incident->identity.id)
        return;

    poll_until(NULL, 0, monotonic_usec() + ENGINE_LAG_USEC);
    AUTO(container_list_free) struct container_list found = {0};
    containers_discover(host, incident->identity.id, &found);
    VEC_FOREACH (container, &found) {
        if (!text_equal(container->id, incident->identity.id) ||
            container->owner_uid != watched->target->container.owner_uid)
            continue;
        incident->identity.restarts = container->restarts;
        incident->identity.exit_status = container->exit_status;
        incident->identity.oom_killed = container->oom_killed;
    }
}

int incidents_observe(const struct host *host, const struct target *target, uint64_t window_usec,
                      struct incident_list *incidents, struct error *err)
{
    AUTO(target_list_close) struct target_list found = {0};
    int result = target ? 0 : targets_open_all(host, true, &found, err);
    struct watch_list all = {0};
    if (target)
        VEC_PUSH(&all, {.target = target});
    VEC_FOREACH (each, &found)
        if (each->container.state != CONTAINER_EXITED && !each->container.is_pause)
            VEC_PUSH(&all, {.target = each});

    interrupts_catch();
    bool has_live = false;
    VEC_FOREACH (watched, &all) {
        take_identity(watched->target, &watched->incident.identity);
        watched->is_live = container_is_live(&watched->target->container);
        has_live |= watched->is_live;
        if (!watched->is_live)
            continue;
        usage_probe_open(watched->target, ALL_USAGE_PARTS, &watched->probe);
        snapshot_read_details(watched->target, false, &watched->incident.before);
    }
    if (has_live)
        measure_window(host, target, window_usec, &all);
    VEC_FOREACH (watched, &all) {
        watched->incident.time = xstrdup(format_timestamp(realtime_usec()).text);
        if (watched->is_live)
            snapshot_read_details(watched->target, true, &watched->incident.after);
        if (watched->is_live && target_check_alive(watched->target, NULL) < 0)
            note_exit(host, watched);
        usage_probe_close(&watched->probe);
        VEC_PUSH(incidents, watched->incident);
    }
    VEC_FREE(&all);
    return result;
}
