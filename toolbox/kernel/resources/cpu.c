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

/* Leaves the list without its newline. 1 if the controller is off at this level. */
static int read_effective_cpus(const struct cgroup *level, struct buffer *list, struct error *err)
{
    const char *file = cgroup_is_v1(level) ? "cpuset.effective_cpus" : "cpuset.cpus.effective";
    int result = cgroup_read(level, file, list, err);
    if (result < 0)
        return cgroup_lacks_file(level, result) ? 1 : result;
    buffer_set_length(list, strcspn(buffer_text(list), "\n"));
    return figure_is_known(count_cpus(buffer_text(list))) ? 0
                                                          : cgroup_fail_malformed(level, file, err);
}

/*
 * The deepest level decides, and not the narrowest: a partition takes its CPUs out of its
 * ancestors' effective sets, which are then smaller than its own, or empty.
 */
int cpuset_read(const struct cgroup_chain *chain, struct cpuset *cpuset, struct error *err)
{
    *cpuset = (struct cpuset){0};
    AUTO(string_list_free) struct string_list lists = {0};
    AUTO_BUFFER struct buffer list = {0};
    const struct cgroup *deepest = NULL;
    VEC_FOREACH (level, chain) {
        int result = read_effective_cpus(level, &list, err);
        if (result < 0)
            return result;
        VEC_PUSH(&lists, result == 0 ? xstrdup(buffer_text(&list)) : NULL);
        if (result == 0 && (!deepest || path_is_within(level->path, deepest->path)))
            deepest = level;
    }
    if (!deepest)
        return cgroup_fail_controller_off(&chain->items[0], "cpuset", err);

    const char *cpus = lists.items[deepest - chain->items];
    const char *highest = deepest->path;
    bool is_restricted = false;
    /* A set is inherited, so the highest level that has it is the one that set it. */
    for (size_t i = 0; i < lists.count; i++) {
        if (!text_equal(lists.items[i], cpus))
            is_restricted |= lists.items[i] != NULL;
        else if (path_is_within(highest, chain->items[i].path))
            highest = chain->items[i].path;
    }
    *cpuset = (struct cpuset){xstrdup(cpus), count_cpus(cpus), is_restricted ? highest : NULL};
    return 0;
}
