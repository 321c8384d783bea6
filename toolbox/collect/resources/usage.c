#include "collect/resources/usage.h"

#include <fcntl.h>
#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "collect/resources/levels.h"

static const unsigned MEMORY_PARTS =
    PART(USAGE_MEMORY) | PART(USAGE_MEMORY_DETAIL) | PART(USAGE_MEMORY_EVENTS);
static const unsigned IO_PARTS = PART(USAGE_IO) | PART(USAGE_IO_LIMITS);

static void note_open(struct usage_probe *probe, unsigned parts, int result,
                      const struct error *err)
{
    for (int part = 0; result < 0 && part < USAGE_PART_COUNT; part++)
        if (parts & probe->parts & PART(part))
            probe->problems[part] = xstrdup(err->message);
}

static int find_network(const struct target *target, struct usage_probe *probe, struct error *err)
{
    uint64_t own = 0;
    uint64_t hosts = 0;
    int result =
        target_namespace_id(target, "net", &own) ?: host_namespace_id(target->host, "net", &hosts);
    if (result < 0)
        return error_system(err, result, "cannot tell whose network %s uses",
                            target->container.name);
    probe->has_network = own != hosts;
    return 0;
}

void usage_probe_open(const struct target *target, unsigned parts, struct usage_probe *probe)
{
    struct error err = {0};
    probe->parts = parts;
    if (parts & PART(USAGE_THROTTLING))
        note_open(probe, PART(USAGE_THROTTLING),
                  cpu_probe_open(target, parts & PART(USAGE_CPU_TIME), &probe->cpu, &err), &err);
    if (parts & PART(USAGE_CPU_TIME))
        note_open(probe, PART(USAGE_CPU_TIME),
                  target_open_cgroup(target, CGROUP_CPUACCT, &probe->cpu_time, &err), &err);
    if (parts & MEMORY_PARTS)
        note_open(probe, MEMORY_PARTS,
                  target_open_levels(target, CGROUP_MEMORY, &probe->memory, &err), &err);
    if (parts & IO_PARTS)
        note_open(probe, IO_PARTS, target_open_levels(target, CGROUP_IO, &probe->io, &err), &err);
    if (parts & PART(USAGE_PIDS))
        note_open(probe, PART(USAGE_PIDS),
                  target_open_levels(target, CGROUP_PIDS, &probe->pids, &err), &err);
    if (parts & PART(USAGE_PRESSURE))
        note_open(probe, PART(USAGE_PRESSURE),
                  target_open_cgroup(target, CGROUP_UNIFIED, &probe->unified, &err), &err);
    if (parts & PART(USAGE_TRAFFIC))
        note_open(probe, PART(USAGE_TRAFFIC), find_network(target, probe, &err), &err);
}

void usage_probe_close(struct usage_probe *probe)
{
    cpu_probe_close(&probe->cpu);
    cgroup_close(&probe->cpu_time);
    cgroup_chain_close(&probe->memory);
    cgroup_chain_close(&probe->io);
    cgroup_chain_close(&probe->pids);
    cgroup_close(&probe->unified);
    for (int part = 0; part < USAGE_PART_COUNT; part++)
        free(probe->problems[part]);
    *probe = (struct usage_probe){0};
}

static int read_cpu_time(const struct usage_probe *probe, struct usage *usage, struct error *err)
{
    usage->cpu_usec = usage->cpu.count ? usage->cpu.items[0].usage_usec : UNKNOWN_FIGURE;
    if (!figure_is_known(usage->cpu_usec))
        usage->cpu_usec = cpu_usage_usec(&probe->cpu_time);
    if (figure_is_known(usage->cpu_usec))
        return 0;
    AUTO_FREE char *path = cgroup_file_path(
        &probe->cpu_time, cgroup_is_v1(&probe->cpu_time) ? "cpuacct.usage" : "cpu.stat");
    return error_set(err, STATUS_CANNOT_MEASURE, "cannot read the CPU time in %s", path);
}

static int read_pressure(const struct usage_probe *probe, struct usage *usage, struct error *err)
{
    int failure = 0;
    for (int resource = 0; resource < PRESSURE_RESOURCE_COUNT; resource++)
        failure =
            pressure_read(&probe->unified, resource, &usage->pressure[resource], err) ?: failure;
    return failure;
}

/* Opened anew each time: an open one would keep a dead container's namespace alive. */
static int read_traffic(const struct target *target, struct usage *usage, struct error *err)
{
    AUTO_CLOSE int fd = file_open(target->pid_fd, "net/dev", O_RDONLY);
    if (fd < 0)
        fd = target_open_proc_entry(target, "net/dev", O_RDONLY, err);
    if (fd < 0)
        return fd;
    AUTO_BUFFER struct buffer contents = {0};
    int result = file_read_fd(fd, 16 * MIB, &contents);
    if (result < 0)
        return error_system(err, result, "cannot read /proc/%d/net/dev",
                            target->container.host_pid);
    usage->traffic = traffic_parse(buffer_text(&contents));
    return 0;
}

static int read_part(const struct target *target, const struct usage_probe *probe,
                     enum usage_part part, struct usage *usage, struct error *err)
{
    switch (part) {
    case USAGE_THROTTLING:
        return cpu_probe_sample(&probe->cpu, &usage->cpu, err);
    case USAGE_CPU_TIME:
        return read_cpu_time(probe, usage, err);
    case USAGE_MEMORY:
        if (probe->parts & PART(USAGE_MEMORY_DETAIL)) {
            usage->memory_limits = memory_limits_read(&probe->memory);
            return memory_usage_read(&probe->memory.items[0], &usage->memory, err);
        }
        usage->memory_limits.max = memory_max_read(&probe->memory);
        return memory_usage_read_quick(&probe->memory.items[0], &usage->memory, err);
    case USAGE_MEMORY_EVENTS:
        return memory_events_read(&probe->memory.items[0],
                                  !(probe->parts & PART(USAGE_MEMORY_DETAIL)),
                                  &usage->memory_events, err);
    case USAGE_IO:
        return io_counters_read(&probe->io.items[0], &usage->io, err);
    case USAGE_IO_LIMITS:
        return io_limits_read(&probe->io, &usage->io, err);
    case USAGE_PIDS:
        if (!(probe->parts & PART(USAGE_PIDS_DETAIL)))
            usage->pids.current = cgroup_read_figure(probe->pids.items, "pids.current");
        /* The full reading also says why there is no count. */
        return figure_is_known(usage->pids.current) ? 0
                                                    : pids_read(&probe->pids, &usage->pids, err);
    case USAGE_PRESSURE:
        return read_pressure(probe, usage, err);
    case USAGE_TRAFFIC:
        return probe->has_network ? read_traffic(target, usage, err) : 0;
    case USAGE_MEMORY_DETAIL:
    case USAGE_PIDS_DETAIL:
    case USAGE_PART_COUNT:
        break;
    }
    return 0;
}

void usage_read(const struct target *target, const struct usage_probe *probe, struct usage *usage)
{
    usage_free(usage);
    struct stall unknown = {.avg10 = NAN, .avg60 = NAN, .avg300 = NAN};
    for (int resource = 0; resource < PRESSURE_RESOURCE_COUNT; resource++)
        usage->pressure[resource] = (struct pressure){unknown, unknown};

    usage->usec = monotonic_usec();
    struct error err = {0};
    for (int part = 0; part < USAGE_PART_COUNT; part++) {
        if (probe->problems[part])
            usage->problems[part] = xstrdup(probe->problems[part]);
        else if ((probe->parts & PART(part)) && read_part(target, probe, part, usage, &err) < 0)
            usage->problems[part] = xstrdup(err.message);
    }
}

void usage_free(struct usage *usage)
{
    cpu_sample_free(&usage->cpu);
    io_devices_free(&usage->io);
    for (int part = 0; part < USAGE_PART_COUNT; part++)
        free(usage->problems[part]);
    *usage = (struct usage){0};
}

const char *usage_problem(const struct usage *usage)
{
    for (int part = 0; part < USAGE_PART_COUNT; part++)
        if (usage->problems[part])
            return usage->problems[part];
    return NULL;
}

double usage_rate(const struct usage *before, const struct usage *after, struct figure earlier,
                  struct figure later)
{
    struct figure elapsed = figure_of(after->usec - before->usec);
    return figure_ratio(figure_delta(earlier, later), elapsed) * (double)USEC_PER_SEC;
}

double usage_cores(const struct usage *before, const struct usage *after)
{
    return USAGE_RATE(before, after, cpu_usec) / (double)USEC_PER_SEC;
}
