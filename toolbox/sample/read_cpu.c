#include "base/alloc.h"
#include "base/text.h"
#include "kernel/resources/cpu.h"
#include "sample/sampler.h"
#include "sample/sources.h"

static int read_cpu_time(const struct cgroup *cgroup, struct figure *usec, struct error *err)
{
    struct cpu_sample alone = {0};
    int result = sources_read(cpu_sample_fields(), SAMPLE_CPU_TIME, cgroup, "cpu", &alone, err);
    *usec = alone.usage_usec;
    return result;
}

/* In two v1 hierarchies, ancestors hold the same processes only if they are laid out alike. */
static void read_v1_usage(const struct sampler *sampler, const struct cgroup *cgroup,
                          struct cpu_level *level)
{
    bool is_own = cgroup == sampler->cpu.levels.items;
    VEC_FOREACH (account, &sampler->cpu_time.levels)
        if (is_own ? account == sampler->cpu_time.levels.items
                   : text_equal(account->path, cgroup->path))
            read_cpu_time(account, &level->usage_usec, NULL);
}

/* Adds the level to the list that it belongs in, if it is wanted. */
static int read_level(const struct sampler *sampler, const struct cgroup *cgroup,
                      struct cpu_sample *cpu, struct error *err)
{
    bool is_own = cgroup == sampler->cpu.levels.items;
    struct cpu_quota quota;
    int result = cpu_quota_read(cgroup, &quota, err);
    bool is_unlimited = quota.quota_usec.state == FIGURE_UNLIMITED;
    if (is_unlimited && !is_own && (result < 0 || !(sampler->parts & SAMPLE_ALL_CPU_LEVELS)))
        return 0;
    struct cpu_level level = {.cgroup = xstrdup(cgroup->path),
                              .is_ancestor = level_is_ancestor(&sampler->cpu.levels, cgroup),
                              .quota_usec = quota.quota_usec,
                              .period_usec = quota.period_usec};
    int counted = sources_read(cpu_level_fields(), sampler->parts, cgroup, "cpu", &level,
                               result < 0 ? NULL : err);
    if (cgroup_is_v1(cgroup))
        read_v1_usage(sampler, cgroup, &level);
    if (is_own)
        cpu->usage_usec = level.usage_usec;
    if (is_unlimited)
        VEC_PUSH(&cpu->unlimited_levels, level);
    else
        VEC_PUSH(&cpu->levels, level);
    return result ?: is_unlimited && !is_own ? 0 : counted;
}

static void read_levels(const struct sampler *sampler, struct cpu_sample *cpu)
{
    const struct cgroup *own = sampled_cgroup(&sampler->cpu, &cpu->problem);
    if (!own)
        return;
    cpu->cgroup = xstrdup(own->path);
    cpu->is_v1 = figure_of(cgroup_is_v1(own));
    struct error err;
    bool is_off = false;
    VEC_FOREACH (cgroup, &sampler->cpu.levels) {
        int result = read_level(sampler, cgroup, cpu, &err);
        if (result == -EOPNOTSUPP)
            is_off = true;
        else
            note_problem(&cpu->problem, result, &err);
    }
    /* An ancestor's quota binds it even then. */
    if (is_off && cpu->levels.count == 0)
        note_problem(&cpu->problem, cgroup_fail_controller_off(own, "cpu", &err), &err);
}

void sampler_read_cpu(const struct sampler *sampler, struct cpu_sample *cpu)
{
    read_levels(sampler, cpu);
    struct error err;
    const struct cgroup *account = sampled_cgroup(&sampler->cpu_time, &cpu->usage_problem);
    if (account && !figure_is_known(cpu->usage_usec))
        note_problem(&cpu->usage_problem, read_cpu_time(account, &cpu->usage_usec, &err), &err);

    struct cpuset cpuset;
    if (sampler->cpuset.levels.count > 0 &&
        cpuset_read(&sampler->cpuset.levels, &cpuset, NULL) == 0) {
        cpu->cpuset = cpuset.cpus;
        cpu->cpuset_count = cpuset.count;
        cpu->cpuset_by = copy_of(cpuset.set_by);
    }
}
