#include "kernel/perf/counters.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Where a generic event names its PMU on a hybrid processor; PERF_PMU_TYPE_SHIFT since 5.13. */
enum {
    PMU_TYPE_SHIFT = 32
};

static int open_on_cpu(const struct perf_event *event, int cgroup_fd, int cpu)
{
    bool is_raw = event->type == PERF_TYPE_RAW;
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = is_raw && event->pmu_type ? event->pmu_type : event->type,
        .config = event->config | (is_raw ? 0 : (uint64_t)event->pmu_type << PMU_TYPE_SHIFT),
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_user = event->exclude_user,
        .exclude_kernel = event->exclude_kernel,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, cgroup_fd, cpu, -1,
                          PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}

static bool means_unsupported(const struct perf_event *event, int result)
{
    return event->type != PERF_TYPE_SOFTWARE &&
           (result == -ENOENT || result == -EOPNOTSUPP || result == -EINVAL || result == -ENXIO);
}

static void close_from(struct perf_counters *counters, size_t first)
{
    while (counters->count > first)
        close(counters->items[--counters->count].fd);
}

static int open_event(const struct perf_event *event, size_t index, const struct cgroup *cgroup,
                      struct perf_counters *counters, struct error *err)
{
    size_t first = counters->count;
    VEC_FOREACH (cpu, &event->cpus) {
        int fd = open_on_cpu(event, cgroup->fd, *cpu);
        /* The CPU has gone offline since the list was read. */
        if (fd == -ENODEV)
            continue;
        /* A count from only some of the CPUs would pass for the whole. */
        if (means_unsupported(event, fd)) {
            close_from(counters, first);
            return 0;
        }
        if (fd < 0)
            return error_system(err, fd, "perf_event_open of %s on CPU %d for cgroup %s",
                                event->name, *cpu, cgroup->path);
        VEC_PUSH(counters, {.event = index, .fd = fd});
    }
    return 0;
}

int perf_counters_open(const struct perf_plan *plan, const struct cgroup *cgroup,
                       struct perf_counters *counters, struct error *err)
{
    *counters = (struct perf_counters){
        .sample = {.plan = plan, .counts = xcalloc(plan->count, sizeof(struct perf_count))}};
    int result = 0;
    for (size_t i = 0; result == 0 && i < plan->count; i++)
        result = open_event(&plan->items[i], i, cgroup, counters, err);
    if (result < 0)
        perf_counters_close(counters);
    return result;
}

static bool read_interval(struct perf_counter *counter, struct perf_reading *interval)
{
    struct perf_reading now;
    if (read(counter->fd, &now, sizeof(now)) != sizeof(now))
        return false;
    *interval = (struct perf_reading){
        .value = now.value - counter->last.value,
        .enabled_nsec = now.enabled_nsec - MIN(counter->last.enabled_nsec, now.enabled_nsec),
        .running_nsec = now.running_nsec - MIN(counter->last.running_nsec, now.running_nsec),
    };
    counter->last = now;
    return true;
}

void perf_counters_sample(struct perf_counters *counters)
{
    struct perf_sample *sample = &counters->sample;
    uint64_t now = monotonic_usec();
    sample->elapsed_usec = counters->sampled_usec ? now - counters->sampled_usec : 0;
    counters->sampled_usec = now;

    AUTO_FREE struct perf_reading *readings = xcalloc(counters->count, sizeof(*readings));
    for (size_t event = 0, at = 0; event < sample->plan->count; event++) {
        size_t count = 0;
        bool all_read = true;
        for (; at < counters->count && counters->items[at].event == event; at++)
            all_read &= read_interval(&counters->items[at], &readings[count++]);
        if (count > 0 && all_read)
            sample->counts[event] = perf_count_of(&sample->plan->items[event], readings, count);
        else
            sample->counts[event] = (struct perf_count){
                .state = count > 0 ? PERF_NOT_COUNTED : PERF_NOT_SUPPORTED, .running_pct = NAN};
    }
}

void perf_counters_close(struct perf_counters *counters)
{
    close_from(counters, 0);
    free(counters->sample.counts);
    VEC_FREE(counters);
}
