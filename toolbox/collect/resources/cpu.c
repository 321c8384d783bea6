#include "collect/resources/cpu.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/resources/levels.h"

int cpu_probe_open(const struct target *target, bool with_usage, struct cpu_probe *probe,
                   struct error *err)
{
    *probe = (struct cpu_probe){0};
    int result = target_open_levels(target, CGROUP_CPU, &probe->levels, err);
    if (result == 0 && with_usage && cgroup_is_v1(&probe->levels.items[0]))
        target_open_levels(target, CGROUP_CPUACCT, &probe->accounts, NULL);
    return result;
}

void cpu_probe_close(struct cpu_probe *probe)
{
    cgroup_chain_close(&probe->levels);
    cgroup_chain_close(&probe->accounts);
}

/* In two v1 hierarchies, ancestors hold the same processes only if they are laid out alike. */
static struct figure read_v1_usage(const struct cpu_probe *probe, const struct cgroup *level)
{
    if (probe->accounts.count > 0 && level == probe->levels.items)
        return cpu_usage_usec(&probe->accounts.items[0]);
    VEC_FOREACH (account, &probe->accounts)
        if (text_equal(account->path, level->path))
            return cpu_usage_usec(account);
    return UNKNOWN_FIGURE;
}

static int read_level(const struct cpu_probe *probe, const struct cgroup *cgroup,
                      struct cpu_level *level, struct error *err)
{
    level->path = cgroup->path;
    int result = cpu_quota_read(cgroup, &level->quota, err);
    if (cgroup != probe->levels.items && level->quota.quota_usec.state == FIGURE_UNLIMITED)
        return 0;
    int stat_result = cpu_throttling_read(cgroup, &level->throttling, &level->usage_usec,
                                          result < 0 ? NULL : err);
    if (cgroup_is_v1(cgroup))
        level->usage_usec = read_v1_usage(probe, cgroup);
    return result ?: stat_result;
}

int cpu_probe_sample(const struct cpu_probe *probe, struct cpu_sample *sample, struct error *err)
{
    sample->count = 0;
    sample->usec = monotonic_usec();
    int failure = 0;
    bool is_off = false;
    bool has_quota = false;
    VEC_FOREACH (cgroup, &probe->levels) {
        struct cpu_level *level = VEC_ADD(sample);
        struct error problem;
        int result = read_level(probe, cgroup, level, err ? &problem : NULL);
        has_quota |= cpu_level_has_quota(level);
        is_off |= result == -EOPNOTSUPP;
        if (result == 0 || result == -EOPNOTSUPP || failure)
            continue;
        failure = result;
        if (err)
            *err = problem;
    }
    if (!failure && is_off && !has_quota)
        return cgroup_fail_controller_off(&probe->levels.items[0], "cpu", err);
    return failure;
}

void cpu_sample_free(struct cpu_sample *sample)
{
    VEC_FREE(sample);
}

void cpu_sample_delta(const struct cpu_sample *before, const struct cpu_sample *after,
                      struct cpu_sample *delta)
{
    delta->count = 0;
    delta->usec = after->usec - before->usec;
    for (size_t i = 0; i < MIN(before->count, after->count); i++) {
        struct cpu_level level = after->items[i];
        level.throttling = cpu_throttling_delta(before->items[i].throttling, level.throttling);
        level.usage_usec = figure_delta(before->items[i].usage_usec, level.usage_usec);
        VEC_PUSH(delta, level);
    }
}

const struct cpu_level *cpu_tightest_level(const struct cpu_sample *sample)
{
    const struct cpu_level *tightest = &sample->items[0];
    VEC_FOREACH (level, sample) {
        double cores = cpu_quota_cores(level->quota);
        if (isnan(cores))
            return level;
        if (cores < cpu_quota_cores(tightest->quota))
            tightest = level;
    }
    return tightest;
}

/* Not the share: two periods out of three at start-up would outrank hours of throttling. */
static double throttled_span(const struct cpu_level *level)
{
    return cpu_level_has_quota(level) ? (double)level->throttling.throttled_periods.value *
                                            (double)level->quota.period_usec.value
                                      : 0;
}

const struct cpu_level *cpu_throttling_level(const struct cpu_sample *sample)
{
    const struct cpu_level *worst = cpu_tightest_level(sample);
    VEC_FOREACH (level, sample)
        if (throttled_span(level) > throttled_span(worst))
            worst = level;
    return worst;
}
