#include "collect/resources/capacity.h"

#include <math.h>
#include <sched.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "collect/resources/levels.h"

enum {
    CPUS_MAX = 8192
};

void cpu_capacity_read(const struct target *target, const struct usage *usage,
                       struct cpu_capacity *capacity)
{
    *capacity = (struct cpu_capacity){.cores = NAN};
    if (usage->cpu.count > 0) {
        const struct cpu_level *level = cpu_tightest_level(&usage->cpu);
        capacity->cores = cpu_quota_cores(level->quota);
        if (cpu_level_has_quota(level))
            capacity->limited_by = xstrdup(level->path);
    }

    AUTO(cgroup_chain_close) struct cgroup_chain chain = {0};
    struct cpuset cpuset = {0};
    int result = target_open_levels(target, CGROUP_CPUSET, &chain, NULL)
                     ?: cpuset_read(&chain, &cpuset, NULL);
    capacity->cpus = cpuset.cpus;
    if (result < 0)
        return;
    capacity->cpu_count = cpuset.count;
    if (!cpuset.set_by)
        return;
    capacity->cpuset_by = xstrdup(cpuset.set_by);
    if (figure_to_double(cpuset.count) < capacity->cores) {
        capacity->cores = figure_to_double(cpuset.count);
        string_replace(&capacity->limited_by, cpuset.set_by);
    }
}

void cpu_capacity_free(struct cpu_capacity *capacity)
{
    free(capacity->limited_by);
    free(capacity->cpus);
    free(capacity->cpuset_by);
    *capacity = (struct cpu_capacity){0};
}

struct figure target_affinity_count(const struct target *target)
{
    cpu_set_t sets[CPUS_MAX / CPU_SETSIZE];
    if (sched_getaffinity(target->container.host_pid, sizeof(sets), sets) < 0 ||
        target_check_alive(target, NULL) < 0)
        return UNKNOWN_FIGURE;
    return figure_of((uint64_t)CPU_COUNT_S(sizeof(sets), sets));
}
