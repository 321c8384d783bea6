#include "diagnose/rules/rules.h"

static struct cpu_throttling throttling_of(const struct cpu_level_facts *level)
{
    return (struct cpu_throttling){.periods = level->periods,
                                   .throttled_periods = level->throttled_periods,
                                   .throttled_usec = level->throttled_usec};
}

/* Returns the time that this level's quota held it back in the window. */
static uint64_t check_quota(const struct inquiry *inquiry, const struct cpu_level_facts *level)
{
    /* A quota that was set during the window has counted from 0. */
    struct cpu_level_facts earlier = {
        .periods = figure_of(0), .throttled_periods = figure_of(0), .throttled_usec = figure_of(0)};
    VEC_FOREACH (candidate, &inquiry->before->cpu.levels)
        if (text_equal(candidate->cgroup, level->cgroup))
            earlier = *candidate;
    struct cpu_throttling life = throttling_of(level);
    struct cpu_throttling now = cpu_throttling_delta(throttling_of(&earlier), life);
    if (!figure_is_known(now.throttled_periods)) {
        cannot_check(inquiry, CODE_CPU_THROTTLED, "cpu.stat has no throttling counters");
        return 0;
    }
    /* A pod's quota is nothing to a member that wants no CPU. */
    struct figure own_use = MOVED(inquiry, cpu.usage_usec);
    bool is_idle = figure_is_known(own_use) && own_use.value == 0;
    double share = cpu_throttled_pct(now);
    if (share >= THROTTLED_WARNING_PCT && now.throttled_usec.value >= THROTTLED_MIN_USEC &&
        !is_idle) {
        struct buffer summary = {0};
        throttling_describe(
            &summary, (struct cpu_quota){level->quota_usec, level->period_usec}, now,
            pct_of_window(inquiry, figure_delta(earlier.usage_usec, level->usage_usec)) / 100,
            level->is_ancestor.value ? level->cgroup : NULL);
        raise_finding(inquiry, CODE_CPU_THROTTLED, critical_if(share >= THROTTLED_CRITICAL_PCT),
                      buffer_take(&summary),
                      xasprintf("cpu.stat: nr_throttled +%" PRIu64 ", nr_periods +%" PRIu64,
                                now.throttled_periods.value, now.periods.value),
                      "throttlesnoop");
    } else if (cpu_throttled_pct(life) >= THROTTLED_WARNING_PCT) {
        raise_finding(inquiry, CODE_CPU_THROTTLED, SEVERITY_INFO,
                      xasprintf("Throttled earlier, in %s of periods over its life, but not now",
                                format_share(cpu_throttled_pct(life)).text),
                      xasprintf("cpu.stat: nr_throttled %" PRIu64 ", nr_periods %" PRIu64,
                                life.throttled_periods.value, life.periods.value),
                      "throttle 30");
    }
    return now.throttled_usec.value;
}

/* "full" leaves out waits behind its own tasks, and the quota's part is taken off. */
static void check_stall(const struct inquiry *inquiry, uint64_t throttled_usec)
{
    const char *no_bpf = inquiry->incident->neighbors.problem;
    struct figure stalled = MOVED(inquiry, pressure.cpu_full_usec);
    double share = pct_of_window(inquiry, figure_subtract(stalled, figure_of(throttled_usec)));
    AUTO_FREE char *reason = xasprintf("who delays it cannot be told: %s", no_bpf);
    cannot_check(inquiry, CODE_CPU_NEIGHBOR, reason);
    if (share >= STALL_WARNING_PCT && !inquiry->diagnosis->unchecked[CODE_CPU_THROTTLED])
        raise_finding(inquiry, CODE_CPU_NEIGHBOR, critical_if(share >= STALL_CRITICAL_PCT),
                      xasprintf("Waited for CPU %s of the time, behind something outside it",
                                format_share(share).text),
                      xasprintf("cpu.pressure: full +%s; cpu.stat: throttled +%s",
                                format_duration(stalled.value).text,
                                format_duration(throttled_usec).text),
                      "psi 5");
}

void check_cpu(const struct inquiry *inquiry)
{
    uint64_t throttled_usec = 0;
    if (!cannot_check(inquiry, CODE_CPU_THROTTLED, PROBLEM(inquiry, cpu.problem)))
        VEC_FOREACH (level, &inquiry->after->cpu.levels)
            throttled_usec += check_quota(inquiry, level);

    const struct neighbor_facts *neighbors = &inquiry->incident->neighbors;
    if (neighbors->problem)
        check_stall(inquiry, throttled_usec);
    else if (neighbors->cpu_culprit)
        raise_finding(
            inquiry, CODE_CPU_NEIGHBOR,
            critical_if(pct_of_window(inquiry, neighbors->cpu_culprit_usec) >= STALL_CRITICAL_PCT),
            xasprintf("Its threads waited %s for CPU in %s, behind %s",
                      format_duration(neighbors->cpu_culprit_usec.value).text,
                      format_duration(inquiry->window_usec).text, neighbors->cpu_culprit),
            xasprintf("BPF sched_switch: %s of %s on run queues",
                      format_duration(neighbors->cpu_culprit_usec.value).text,
                      format_duration(neighbors->waited_usec.value).text),
            "neighbors");
}
