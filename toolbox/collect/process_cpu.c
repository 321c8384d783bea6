/* CPU% from two lists of processes. */
#include "base/clock.h"
#include "collect/processes.h"

static uint64_t reaped_usec(const struct process *process)
{
    return ticks_to_usec(process->stat.children_user_ticks + process->stat.children_system_ticks);
}

/*
 * Reaping a child adds its whole life's CPU time to the parent's account. What it had used by
 * `before` is no part of this interval, so it is set against the nearest ancestor that remains.
 */
static void charge_ancestors(const struct process_list *before, struct process_list *after)
{
    VEC_FOREACH (process, before) {
        if (process_find_same(after, process))
            continue;
        const struct process *ancestor = process;
        struct process *heir = NULL;
        for (size_t step = 0; ancestor && !heir && step < before->count; step++) {
            ancestor = process_find(before, ancestor->stat.ppid);
            heir = ancestor ? process_find_same(after, ancestor) : NULL;
        }
        if (heir)
            heir->unreaped_usec += process->cpu_usec + reaped_usec(process);
    }
}

static double percent(uint64_t used_usec, uint64_t interval_usec)
{
    return interval_usec ? 100.0 * (double)used_usec / (double)interval_usec : NAN;
}

static void compare_one(const struct process *old, struct process *now, double most_pct)
{
    uint64_t interval = now->sampled_at_usec - old->sampled_at_usec;
    now->cpu_pct = percent(now->cpu_usec - MIN(now->cpu_usec, old->cpu_usec), interval);

    /* A child that is reaped in mid-scan is missed one sample before its time is credited. */
    uint64_t credit = reaped_usec(now) - MIN(reaped_usec(now), reaped_usec(old));
    credit -= MIN(credit, old->unreaped_usec);
    uint64_t settled = MIN(credit, now->unreaped_usec);
    now->unreaped_usec -= settled;
    now->reaped_cpu_pct = MIN(percent(credit - settled, interval), most_pct);
}

void processes_compare_cpu(const struct process_list *before, struct process_list *after)
{
    double most_pct = 100.0 * (double)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t since_before = monotonic_usec() - before->listed_at_usec;
    VEC_FOREACH (process, after)
        process->unreaped_usec = 0;
    charge_ancestors(before, after);
    VEC_FOREACH (process, after) {
        const struct process *old = process_find_same(before, process);
        /* One that is older than the interval joined it, and its past is no part of it. */
        bool is_newborn = process_age_usec(process) <= since_before + 5 * ticks_to_usec(1);
        if (old)
            compare_one(old, process, most_pct);
        else if (is_newborn)
            compare_one(&(struct process){.sampled_at_usec = before->listed_at_usec}, process,
                        most_pct);
        else
            process->cpu_pct = process->reaped_cpu_pct = NAN;
    }
}
