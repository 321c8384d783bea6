#include "diagnose/rules/rules.h"

static int compare_host_pids(const void *a, const void *b)
{
    return COMPARE(((const struct process_facts *)a)->host_pid.value,
                   ((const struct process_facts *)b)->host_pid.value);
}

static const struct process_facts *earlier_self(const struct inquiry *inquiry,
                                                const struct process_facts *process)
{
    const struct process_facts *earlier =
        VEC_SEARCH(&inquiry->before->processes, process, compare_host_pids);
    return earlier && earlier->start_ticks.value == process->start_ticks.value ? earlier : NULL;
}

static void check_pids(const struct inquiry *inquiry)
{
    const struct pids_facts *pids = &inquiry->after->pids;
    uint64_t refused = MOVED(inquiry, pids.refused).value;
    double share = pct_of(pids->used_at_limit, pids->limit);
    if (refused == 0 && !(share >= PIDS_WARNING_PCT)) {
        cannot_check(inquiry, CODE_PIDS_LIMIT, PROBLEM(inquiry, pids.problem));
        return;
    }
    raise_finding(inquiry, CODE_PIDS_LIMIT, critical_if(refused > 0 || share >= 100),
                  xasprintf("%s: %" PRIu64 " processes and threads against a limit of %" PRIu64,
                            refused ? "Forks are being refused" : "Near its PID limit",
                            pids->used_at_limit.value, pids->limit.value),
                  xasprintf("pids.events: max +%" PRIu64 ", %" PRIu64 " in all", refused,
                            pids->refused.value),
                  "ps -o pid,ppid,nlwp,stat,comm --sort=-nlwp");
}

static void check_zombies(const struct inquiry *inquiry)
{
    AUTO(pid_list_free) struct pid_list parents = {0};
    VEC_FOREACH (process, &inquiry->after->processes) {
        const struct process_facts *earlier = earlier_self(inquiry, process);
        if (text_equal(process->state, "Z") && earlier && text_equal(earlier->state, "Z"))
            VEC_PUSH(&parents, (pid_t)process->ppid.value);
    }
    if (parents.count < ZOMBIES_MIN)
        return;
    struct tally worst = commonest_pid(&parents);
    raise_finding(inquiry, CODE_ZOMBIES, SEVERITY_WARNING,
                  xasprintf("%zu zombies: PID %d (%s) is not reaping its children", parents.count,
                            worst.pid, comm_of(inquiry, figure_of((uint64_t)worst.pid))),
                  xasprintf("/proc/PID/stat: %zu of its children in state Z throughout the window",
                            worst.count),
                  "ps -ef --forest");
}

/* 0 if it is not running out. */
static uint64_t time_left_usec(const struct inquiry *inquiry, const struct process_facts *process)
{
    const struct process_facts *earlier = earlier_self(inquiry, process);
    double windows = figure_ratio(
        figure_subtract(process->open_files_limit, process->open_files),
        figure_delta(earlier ? earlier->open_files : UNKNOWN_FIGURE, process->open_files));
    return isfinite(windows) ? (uint64_t)fmin(windows * (double)inquiry->window_usec, 0x1p62) : 0;
}

static void check_descriptors(const struct inquiry *inquiry)
{
    const struct process_facts *worst = NULL;
    double worst_share = 0;
    VEC_FOREACH (process, &inquiry->after->processes) {
        double share = pct_of(process->open_files, process->open_files_limit);
        if (!figure_is_known(process->open_files) && !text_equal(process->state, "Z"))
            cannot_check(inquiry, CODE_FD_EXHAUSTION,
                         "some processes' open files could not be counted");
        if (share > worst_share) {
            worst = process;
            worst_share = share;
        }
    }
    if (!worst || worst_share < DESCRIPTORS_WARNING_PCT)
        return;
    uint64_t left_usec = time_left_usec(inquiry, worst);
    struct short_text outlook = {""};
    if (left_usec > 0)
        outlook = short_text_of("; %s left at this rate", format_duration(left_usec).text);
    AUTO_FREE char *next = xasprintf("lsof -p %" PRIu64, worst->pid.value);
    raise_finding(inquiry, CODE_FD_EXHAUSTION,
                  critical_if(worst_share >= DESCRIPTORS_CRITICAL_PCT ||
                              (left_usec && left_usec < DESCRIPTORS_SOON_USEC)),
                  xasprintf("PID %" PRIu64 " (%s) has %" PRIu64 " of its %" PRIu64
                            " descriptors open%s",
                            worst->pid.value, worst->comm ?: "?", worst->open_files.value,
                            worst->open_files_limit.value, outlook.text),
                  xasprintf("/proc/%" PRIu64 "/fd and limits: %s", worst->host_pid.value,
                            format_share(worst_share).text),
                  next);
}

static int compare_tids(const void *a, const void *b)
{
    return COMPARE(((const struct blocked_facts *)a)->tid.value,
                   ((const struct blocked_facts *)b)->tid.value);
}

static void check_stuck(const struct inquiry *inquiry)
{
    /* The v1 freezer shows every thread in state D. */
    if (text_equal(inquiry->incident->identity.state, "paused"))
        return;
    const struct blocked_facts *first = NULL;
    size_t count = 0;
    struct {
        VEC_OF(struct blocked_facts);
    } before = {0};
    VEC_FOREACH (thread, &inquiry->before->blocked)
        VEC_PUSH(&before, *thread);
    VEC_SORT(&before, compare_tids);
    VEC_FOREACH (thread, &inquiry->after->blocked) {
        const struct blocked_facts *earlier = VEC_SEARCH(&before, thread, compare_tids);
        if (earlier && earlier->cpu_usec.value == thread->cpu_usec.value && count++ == 0)
            first = thread;
    }
    VEC_FREE(&before);
    if (!first ||
        cannot_check(inquiry, CODE_STUCK_PROCESS,
                     inquiry->window_usec < STUCK_MIN_USEC ? "the window is too short" : NULL))
        return;
    AUTO_FREE char *next = xasprintf("stack %" PRIu64, first->pid.value);
    raise_finding(
        inquiry, CODE_STUCK_PROCESS, SEVERITY_WARNING,
        xasprintf("PID %" PRIu64 " (%s) has been in uninterruptible sleep for at least %s, in %s",
                  first->pid.value, first->comm ?: "?", format_duration(inquiry->window_usec).text,
                  first->wchan ?: "the kernel"),
        xasprintf("/proc/PID/task: %zu in state D that never ran in the window", count), next);
}

void check_processes(const struct inquiry *inquiry)
{
    check_pids(inquiry);
    const char *problem = PROBLEM(inquiry, processes_problem);
    cannot_check(inquiry, CODE_ZOMBIES, problem);
    cannot_check(inquiry, CODE_FD_EXHAUSTION, problem);
    cannot_check(inquiry, CODE_STUCK_PROCESS, problem);
    check_zombies(inquiry);
    check_descriptors(inquiry);
    check_stuck(inquiry);
}
