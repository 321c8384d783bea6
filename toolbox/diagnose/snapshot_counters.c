#include "base/cleanup.h"

#include "base/text.h"
#include "collect/net/counters.h"
#include "diagnose/snapshot.h"

static struct figure is_ancestor(const char *path, const char *own)
{
    return figure_of(strlen(path) < strlen(own));
}

static void take_cpu(const struct usage *usage, struct cpu_facts *cpu)
{
    cpu->problem = copy_of(usage->problems[USAGE_THROTTLING]);
    cpu->usage_usec = usage->cpu_usec;
    VEC_FOREACH (level, &usage->cpu)
        if (cpu_level_has_quota(level))
            VEC_PUSH(&cpu->levels,
                     {xstrdup(level->path), is_ancestor(level->path, usage->cpu.items[0].path),
                      level->quota.quota_usec, level->quota.period_usec, level->throttling.periods,
                      level->throttling.throttled_periods, level->throttling.throttled_usec,
                      level->usage_usec});
}

/* v1 does not say how much kernel memory is cache, which is most of it wherever it is large. */
static struct figure reclaimable_in(const struct cgroup *level, const struct memory_usage *usage)
{
    struct figure kernel_cache = cgroup_is_v1(level) ? usage->kernel : usage->reclaimable_slab;
    return figure_add(figure_add(usage->active_file, usage->inactive_file),
                      figure_is_known(kernel_cache) ? kernel_cache : figure_of(0));
}

static void take_memory(const struct target *target, const struct cgroup_chain *chain,
                        const struct usage *usage, struct memory_facts *facts)
{
    const struct memory_usage *memory = &usage->memory;
    *facts = (struct memory_facts){
        .problem = copy_of(usage->problems[USAGE_MEMORY] ?: usage->problems[USAGE_MEMORY_EVENTS]),
        .current_bytes = memory->current,
        .anon_bytes = memory->anon,
        .file_bytes = memory->file,
        .shmem_bytes = memory->shmem,
        .kernel_bytes = memory->kernel,
        .sock_bytes = memory->sock,
        .swap_bytes = memory->swap,
        .high_bytes = usage->memory_limits.high.limit,
        .refaults = memory->refaults,
        .major_faults = memory->major_faults,
        .high_events = usage->memory_events.high,
        .max_events = usage->memory_events.max,
        .oom_kills = usage->memory_events.oom_kill,
    };
    facts->earlier_oom_kills = target_earlier_oom_kills(target, chain);
    VEC_FOREACH (level, chain) {
        struct figure limit = memory_level_limit(chain, level);
        if (limit.state == FIGURE_UNLIMITED)
            continue;
        struct memory_usage there = *memory;
        if (level != chain->items)
            memory_usage_read(level, &there, NULL);
        VEC_PUSH(&facts->levels,
                 {xstrdup(level->path), is_ancestor(level->path, chain->items[0].path), limit,
                  there.current, reclaimable_in(level, &there)});
    }
}

static struct figure read_shared_counter(const struct cgroup_chain *chain,
                                         const struct io_device *device, int counter,
                                         struct error *err)
{
    VEC_FOREACH (level, chain) {
        if (!text_equal(level->path, device->limited_by[counter]) ||
            !is_ancestor(level->path, chain->items[0].path).value)
            continue;
        AUTO(io_devices_free) struct io_devices there = {0};
        if (io_counters_read(level, &there, err) < 0)
            break;
        const struct io_device *same = io_devices_find(&there, device->number);
        return same ? same->counters[counter] : figure_of(0);
    }
    return UNKNOWN_FIGURE;
}

static void take_io(const struct target *target, const struct cgroup_chain *chain,
                    const struct usage *usage, struct io_facts *io)
{
    struct error err = {0};
    AUTO(block_devices_free) struct block_devices known = {.root_fd = target->host->root_fd};
    bool has_limit = false;
    VEC_FOREACH (device, &usage->io) {
        struct device_facts *facts = VEC_ADD(&io->devices);
        facts->device = xstrdup(block_device_name(&known, device->number));
        for (int i = 0; i < IO_COUNTER_COUNT; i++) {
            facts->counters[i] = device->counters[i];
            facts->limits[i] = device->limits[i];
            facts->shared_counters[i] = read_shared_counter(chain, device, i, &err);
            has_limit |= device->limits[i].state != FIGURE_UNLIMITED;
        }
    }
    /* With no limit there is nothing to hold the counters against. */
    io->problem = copy_of(usage->problems[USAGE_IO_LIMITS]
                              ?: has_limit ? usage->problems[USAGE_IO]
                                           : NULL);
    if (!io->problem && err.status)
        io->problem = xstrdup(err.message);
}

static void take_pids(const struct cgroup_chain *chain, const struct usage *usage,
                      struct pids_facts *facts)
{
    struct tightest_limit nearest = pids_nearest_limit(chain, &usage->pids);
    *facts = (struct pids_facts){
        .problem = copy_of(usage->problems[USAGE_PIDS]),
        .limited_by = copy_of(nearest.set_by),
        .current = usage->pids.current,
        .limit = nearest.limit,
        .used_at_limit = nearest.used,
        .refused = pids_refused(chain),
    };
}

static void read_network_counters(const struct target *target, struct network_facts *network)
{
    struct error err = {0};
    AUTO(net_counters_free) struct net_counters counters = {0};
    if (target_read_net_counters(target, &counters, &err) < 0)
        network->problem = xstrdup(err.message);
    network->listen_overflows = net_counter(&counters, "TcpExtListenOverflows");
    network->retransmits = net_counter(&counters, "TcpRetransSegs");
    network->sent_segments = net_counter(&counters, "TcpOutSegs");
}

void snapshot_read_counters(const struct target *target, const struct usage_probe *probe,
                            struct snapshot *snapshot)
{
    AUTO(usage_free) struct usage usage = {0};
    usage_read(target, probe, &usage);
    snapshot->monotonic_usec = figure_of(usage.usec);
    take_cpu(&usage, &snapshot->cpu);
    take_memory(target, &probe->memory, &usage, &snapshot->memory);
    take_io(target, &probe->io, &usage, &snapshot->io);
    take_pids(&probe->pids, &usage, &snapshot->pids);
    snapshot->pressure = (struct pressure_facts){
        .problem = copy_of(usage.problems[USAGE_PRESSURE]),
        .cpu_some_usec = usage.pressure[PRESSURE_CPU].some.total_usec,
        .cpu_full_usec = usage.pressure[PRESSURE_CPU].full.total_usec,
        .memory_some_usec = usage.pressure[PRESSURE_MEMORY].some.total_usec,
        .io_some_usec = usage.pressure[PRESSURE_IO].some.total_usec,
    };
    if (!usage.problems[USAGE_TRAFFIC])
        snapshot->network.is_hosts = figure_of(!probe->has_network);
    read_network_counters(target, &snapshot->network);
}
