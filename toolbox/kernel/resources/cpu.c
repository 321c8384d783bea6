#include "kernel/resources/cpu.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "kernel/cpus.h"

static struct figure nsec_to_usec(struct figure nsec)
{
    return figure_scale(nsec, 1, NSEC_PER_USEC);
}

static struct figure find_time(int version, const char *text, const char *v1_key,
                               const char *v2_key)
{
    return version == 1 ? nsec_to_usec(figure_find(text, v1_key)) : figure_find(text, v2_key);
}

struct cpu_quota cpu_max_parse(const char *text)
{
    return (struct cpu_quota){cgroup_parse_limit(text), figure_parse(strchr(text, ' '))};
}

struct cpu_throttling cpu_throttling_parse(int version, const char *cpu_stat)
{
    return (struct cpu_throttling){
        .periods = figure_find(cpu_stat, "nr_periods"),
        .throttled_periods = figure_find(cpu_stat, "nr_throttled"),
        .throttled_usec = find_time(version, cpu_stat, "throttled_time", "throttled_usec"),
        .bursts = figure_find(cpu_stat, "nr_bursts"),
        .burst_usec = find_time(version, cpu_stat, "burst_time", "burst_usec"),
    };
}

int cpu_quota_read(const struct cgroup *cgroup, struct cpu_quota *quota, struct error *err)
{
    const char *file = cgroup_is_v1(cgroup) ? "cpu.cfs_quota_us" : "cpu.max";
    AUTO_BUFFER struct buffer text = {0};
    int result = cgroup_read_controller_file(cgroup, "cpu", file, &text, err);
    *quota = (struct cpu_quota){result == -EOPNOTSUPP ? UNLIMITED_FIGURE : UNKNOWN_FIGURE,
                                UNKNOWN_FIGURE};
    if (result < 0)
        return result;
    *quota = cpu_max_parse(buffer_text(&text));
    if (cgroup_is_v1(cgroup) && figure_is_known(quota->quota_usec)) {
        file = "cpu.cfs_period_us";
        quota->period_usec = cgroup_read_figure(cgroup, file);
    }
    return isnan(cpu_quota_cores(*quota)) ? cgroup_fail_malformed(cgroup, file, err) : 0;
}

double cpu_quota_cores(struct cpu_quota quota)
{
    return quota.quota_usec.state == FIGURE_UNLIMITED
               ? INFINITY
               : figure_ratio(quota.quota_usec, quota.period_usec);
}

int cpu_throttling_read(const struct cgroup *cgroup, struct cpu_throttling *throttling,
                        struct figure *usage_usec, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    *throttling = (struct cpu_throttling){0};
    int result = cgroup_read(cgroup, "cpu.stat", &text, err);
    if (result < 0)
        return result;
    *throttling = cpu_throttling_parse(cgroup->mount->version, buffer_text(&text));
    if (!cgroup_is_v1(cgroup))
        *usage_usec = figure_find(buffer_text(&text), "usage_usec");
    if (!figure_is_known(throttling->periods) || !figure_is_known(throttling->throttled_periods))
        return cgroup_fail_malformed(cgroup, "cpu.stat", err);
    return 0;
}

struct cpu_throttling cpu_throttling_delta(struct cpu_throttling before,
                                           struct cpu_throttling after)
{
    return (struct cpu_throttling){
        .periods = figure_delta(before.periods, after.periods),
        .throttled_periods = figure_delta(before.throttled_periods, after.throttled_periods),
        .throttled_usec = figure_delta(before.throttled_usec, after.throttled_usec),
        .bursts = figure_delta(before.bursts, after.bursts),
        .burst_usec = figure_delta(before.burst_usec, after.burst_usec),
    };
}

double cpu_throttled_pct(struct cpu_throttling throttling)
{
    /* The two counters move without a common lock, so a reading can fall between them. */
    return 100 * figure_ratio(figure_min(throttling.throttled_periods, throttling.periods),
                              throttling.periods);
}

static struct figure read_time(const struct cgroup *cgroup, const char *file, const char *v1_key,
                               const char *v2_key)
{
    AUTO_BUFFER struct buffer text = {0};
    if (cgroup_read(cgroup, file, &text, NULL) < 0)
        return UNKNOWN_FIGURE;
    return find_time(cgroup->mount->version, buffer_text(&text), v1_key, v2_key);
}

struct figure cpu_usage_usec(const struct cgroup *cgroup)
{
    return cgroup_is_v1(cgroup) ? nsec_to_usec(cgroup_read_figure(cgroup, "cpuacct.usage"))
                                : read_time(cgroup, "cpu.stat", "", "usage_usec");
}

struct figure cpu_burst_limit_usec(const struct cgroup *cgroup)
{
    return cgroup_read_figure(cgroup, cgroup_is_v1(cgroup) ? "cpu.cfs_burst_us" : "cpu.max.burst");
}

struct figure cpu_weight(const struct cgroup *cgroup)
{
    return cgroup_read_figure(cgroup, cgroup_is_v1(cgroup) ? "cpu.shares" : "cpu.weight");
}

static struct figure count_cpus(const char *text)
{
    AUTO(cpu_list_free) struct cpu_list cpus = {0};
    return cpu_list_parse(text, &cpus) < 0 ? UNKNOWN_FIGURE : figure_of(cpus.count);
}

int cpuset_read(const struct cgroup_chain *chain, struct cpuset *cpuset, struct error *err)
{
    *cpuset = (struct cpuset){0};
    AUTO_BUFFER struct buffer text = {0};
    const struct cgroup *narrowest = NULL;
    uint64_t widest = 0;
    VEC_FOREACH (level, chain) {
        const char *file = cgroup_is_v1(level) ? "cpuset.effective_cpus" : "cpuset.cpus.effective";
        int result = cgroup_read(level, file, &text, err);
        if (cgroup_lacks_file(level, result))
            continue;
        struct figure count = count_cpus(buffer_text(&text));
        if (result < 0 || !figure_is_known(count)) {
            string_replace(&cpuset->cpus, NULL);
            *cpuset = (struct cpuset){0};
            return result < 0 ? result : cgroup_fail_malformed(level, file, err);
        }
        widest = MAX(widest, count.value);
        /* A set is inherited, so the highest level that has it is the one that set it. */
        if (!narrowest || count.value < cpuset->count.value ||
            (count.value == cpuset->count.value && path_is_within(narrowest->path, level->path))) {
            narrowest = level;
            cpuset->count = count;
            buffer_set_length(&text, strcspn(buffer_text(&text), "\n"));
            string_replace(&cpuset->cpus, buffer_text(&text));
        }
    }
    if (!narrowest)
        return cgroup_fail_controller_off(&chain->items[0], "cpuset", err);
    cpuset->set_by = cpuset->count.value < widest ? narrowest->path : NULL;
    return 0;
}
