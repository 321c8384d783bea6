#include "diagnose/rule.h"
#include "evidence/processes.h"

#define STUCK_MIN_USEC (500 * USEC_PER_MSEC)

static int compare_tids(const void *a, const void *b)
{
    return COMPARE(((const struct blocked_facts *)a)->tid.value,
                   ((const struct blocked_facts *)b)->tid.value);
}

static void check(const struct inquiry *inquiry)
{
    /* The v1 freezer shows every thread in state D. */
    if (text_equal(inquiry->identity->state, "paused") ||
        text_equal(inquiry->identity->earlier_state, "paused"))
        return;
    const struct blocked_facts *first = NULL;
    size_t count = 0;
    struct {
        VEC_OF(struct blocked_facts);
    } before = {0};
    VEC_FOREACH (thread, &EARLIER(inquiry, processes)->blocked)
        VEC_PUSH(&before, *thread);
    VEC_SORT(&before, compare_tids);
    VEC_FOREACH (thread, &NOW(inquiry, processes)->blocked) {
        const struct blocked_facts *earlier = VEC_SEARCH(&before, thread, compare_tids);
        struct figure ran =
            earlier ? figure_delta(earlier->cpu_usec, thread->cpu_usec) : figure_of(1);
        if (!figure_is_known(ran))
            cannot_check(inquiry, "the CPU time of a thread in state D could not be read");
        else if (ran.value == 0 && count++ == 0)
            first = thread;
    }
    VEC_FREE(&before);
    if (!first || cannot_check(inquiry, window_usec(inquiry->window) < STUCK_MIN_USEC
                                            ? "the window was too short"
                                            : NULL))
        return;
    AUTO_FREE char *next = xasprintf("stack %s", COUNT(first->pid));
    raise_finding(inquiry, SEVERITY_WARNING,
                  xasprintf("PID %s (%s) has been in uninterruptible sleep for at least %s, in %s",
                            COUNT(first->pid), first->comm ?: "?",
                            DURATION(inquiry->moved->monotonic_usec), first->wchan ?: "the kernel"),
                  xasprintf("/proc/PID/task: %zu in state D that never ran in the window", count),
                  next);
}

DEFINE_RULE(stuck_process) = {
    .code = "stuck_process",
    .summary = "a thread stays in uninterruptible sleep",
    .order = 160,
    .needs = NEEDS(&evidence_processes),
    .needs_window = true,
    .check = check,
};
