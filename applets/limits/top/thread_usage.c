#include "applets/limits/top/thread_usage.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/clock.h"

static int compare_host_tids(const void *a, const void *b)
{
    return COMPARE(((const struct thread_usage *)a)->thread.host_tid,
                   ((const struct thread_usage *)b)->thread.host_tid);
}

/* The kernel counts a wait when it ends, so one window can be given more than its length. */
static double share_pct(struct figure before, struct figure after, uint64_t elapsed_usec)
{
    double pct = 100 * figure_to_double(figure_subtract(after, before)) / (double)elapsed_usec;
    return pct > 100 ? 100 : pct;
}

static void compare(const struct thread_usages *before, struct thread_usage *usage)
{
    const struct thread_usage newborn = {
        .thread = {.cpu_usec = figure_of(0), .wait_usec = figure_of(0)},
        .read_usec = before->read_usec};
    const struct thread_usage *old = before->count ? bsearch(usage, before->items, before->count,
                                                             sizeof(*usage), compare_host_tids)
                                                   : NULL;
    if (!old || old->thread.stat.start_ticks != usage->thread.stat.start_ticks) {
        uint64_t age = process_age_usec(&(struct process){.stat = usage->thread.stat});
        bool is_newborn =
            before->read_usec && age <= usage->read_usec - before->read_usec + 5 * ticks_to_usec(1);
        if (!is_newborn)
            return;
        old = &newborn;
    }
    uint64_t elapsed = usage->read_usec - old->read_usec;
    usage->cpu_pct = share_pct(old->thread.cpu_usec, usage->thread.cpu_usec, elapsed);
    usage->wait_pct = share_pct(old->thread.wait_usec, usage->thread.wait_usec, elapsed);
}

void thread_usages_advance(struct thread_usages *usages, const struct target *target,
                           const struct process_list *processes, const struct process *only,
                           struct output *out)
{
    struct thread_usages now = {.read_usec = monotonic_usec()};
    AUTO(thread_list_free) struct thread_list threads = {0};
    VEC_FOREACH (process, processes) {
        if (only && !process_is_same(process, only))
            continue;
        int result = threads_collect(target, process, &threads);
        if (result < 0 && !errno_is_gone(result))
            output_explain_unknown(out, "cannot list the threads of PID %d: %s", process->pid,
                                   strerror(-result));
        VEC_FOREACH (thread, &threads) {
            struct thread_usage usage = {*thread, process->pid, monotonic_usec(), NAN, NAN};
            compare(usages, &usage);
            VEC_PUSH(&now, usage);
        }
    }
    VEC_SORT(&now, compare_host_tids);
    VEC_FREE(usages);
    *usages = now;
}
