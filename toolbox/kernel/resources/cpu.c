#include "kernel/resources/cpu.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "kernel/cpus.h"

struct cpu_quota cpu_max_parse(const char *text)
{
    return (struct cpu_quota){cgroup_parse_limit(text), figure_parse(strchr(text, ' '))};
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
