#include "diagnose/cpu_users.h"

#include "sample/figures.h"

#define HELD_MIN_USEC (10 * USEC_PER_MSEC)

bool is_held_back(const struct inquiry *inquiry, const struct cpu_level *level)
{
    /* A pod's quota is nothing to a member that wants no CPU. */
    return cpu_throttled_pct(level) >= THROTTLED_WARNING_PCT &&
           figure_to_double(inquiry->moved->cpu.usage_usec) != 0 &&
           !(figure_to_double(level->throttled_usec) < HELD_MIN_USEC);
}

static int compare_use(const void *left, const void *right)
{
    const struct cpu_user *a = left, *b = right;
    return COMPARE(b->used_pct, a->used_pct) ?: COMPARE(a->thread, b->thread);
}

struct cpu_users cpu_users_of(const struct inquiry *inquiry)
{
    const struct threads_evidence *before = EARLIER(inquiry, threads),
                                  *after = NOW(inquiry, threads);
    struct figure span = figure_delta(before->read_at_usec, after->read_at_usec);
    struct cpu_users users = {0};
    VEC_FOREACH (thread, &after->threads) {
        /* One that started in the window counts from zero. */
        const struct thread_facts *earlier = threads_find_same(before, thread);
        double used = pct_of(
            figure_delta(earlier ? earlier->cpu_usec : figure_of(0), thread->cpu_usec), span);
        double waited = pct_of(
            figure_delta(earlier ? earlier->wait_usec : figure_of(0), thread->wait_usec), span);
        if (used > 0 && isfinite(used) && (earlier || !before->problem))
            VEC_PUSH(&users, {thread, fmin(used, 100), used + (waited > 0 ? waited : 0)});
    }
    VEC_SORT(&users, compare_use);
    return users;
}
