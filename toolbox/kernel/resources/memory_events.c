#include "base/file.h"
#include "base/text.h"
#include "kernel/cgroup_pool.h"
#include "kernel/resources/memory.h"

bool memory_events_pass_upward(const struct cgroup *cgroup)
{
    return !cgroup_is_v1(cgroup) &&
           !text_list_has(cgroup->mount->options, ",", "memory_localevents");
}

/* Some kernels, from Linux 6.15, leave memory.memsw.failcnt at 0 however often the limit is met. */
static bool swap_limit_was_met(const struct cgroup *cgroup)
{
    struct figure limit = cgroup_read_figure(cgroup, "memory.memsw.limit_in_bytes");
    return figure_is_known(limit) &&
           cgroup_read_figure(cgroup, "memory.memsw.max_usage_in_bytes").value >= limit.value;
}

/* A charge meets the limit on memory plus swap first, and then only that one counts it. */
struct figure memory_v1_limit_hits(const struct cgroup *cgroup)
{
    struct figure hits = cgroup_read_figure(cgroup, "memory.failcnt");
    struct figure with_swap = cgroup_read_figure(cgroup, "memory.memsw.failcnt");
    if (!figure_is_known(with_swap))
        return hits;
    return with_swap.value == 0 && swap_limit_was_met(cgroup) ? UNKNOWN_FIGURE
                                                              : figure_add(hits, with_swap);
}

static int add_local_kills(const struct cgroup *cgroup, void *context)
{
    struct figure *kills = context;
    AUTO_BUFFER struct buffer text = {0};
    int result = cgroup_read(cgroup, "memory.events.local", &text, NULL);
    if (!errno_is_gone(result))
        *kills = figure_add(*kills, figure_find(buffer_text(&text), "oom_kill"));
    return 0;
}

static struct figure count_kills_in_removed(const struct cgroup *cgroup)
{
    /* The total comes first: a kill between the two reads must not look like a lost one. */
    AUTO_BUFFER struct buffer text = {0};
    if (!memory_events_pass_upward(cgroup) || cgroup_read(cgroup, "memory.events", &text, NULL) < 0)
        return UNKNOWN_FIGURE;
    struct figure all = figure_find(buffer_text(&text), "oom_kill");
    struct figure still_there = figure_of(0);
    if (all.value > 0 && cgroup_walk(cgroup, add_local_kills, &still_there, NULL) < 0)
        return UNKNOWN_FIGURE;
    return figure_subtract(all, still_there);
}

/* Every pod of a node lies beneath one cgroup with a limit, and each of their samples asks. */
struct figure memory_kills_in_removed_children(const struct cgroup *cgroup)
{
    return cgroup_once_a_round(cgroup, "(kills in removed cgroups)", count_kills_in_removed);
}
