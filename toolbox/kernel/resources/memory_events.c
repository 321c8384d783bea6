#include "base/file.h"
#include "base/text.h"
#include "kernel/resources/memory.h"

struct memory_events memory_events_parse(const char *text)
{
    return (struct memory_events){
        .high = figure_find(text, "high"),
        .max = figure_find(text, "max"),
        .oom = figure_find(text, "oom"),
        .oom_kill = figure_find(text, "oom_kill"),
        .oom_group_kill = figure_find(text, "oom_group_kill"),
    };
}

static struct memory_events combine(struct memory_events a, struct memory_events b,
                                    struct figure (*operation)(struct figure, struct figure))
{
    return (struct memory_events){
        .high = operation(a.high, b.high),
        .max = operation(a.max, b.max),
        .oom = operation(a.oom, b.oom),
        .oom_kill = operation(a.oom_kill, b.oom_kill),
        .oom_group_kill = operation(a.oom_group_kill, b.oom_group_kill),
    };
}

struct memory_events memory_events_delta(struct memory_events before, struct memory_events after)
{
    return combine(before, after, figure_delta);
}

static bool events_pass_upward(const struct cgroup *cgroup)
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
static struct figure v1_limit_hits(const struct cgroup *cgroup)
{
    struct figure hits = cgroup_read_figure(cgroup, "memory.failcnt");
    struct figure with_swap = cgroup_read_figure(cgroup, "memory.memsw.failcnt");
    if (!figure_is_known(with_swap))
        return hits;
    return with_swap.value == 0 && swap_limit_was_met(cgroup) ? UNKNOWN_FIGURE
                                                              : figure_add(hits, with_swap);
}

static int read_events_file(const struct cgroup *cgroup, bool kills_only,
                            struct memory_events *events, struct error *err)
{
    const char *file = cgroup_is_v1(cgroup) ? "memory.oom_control" : "memory.events";
    AUTO_BUFFER struct buffer text = {0};
    int result = cgroup_read_controller_file(cgroup, "memory", file, &text, err);
    *events = memory_events_parse(result < 0 ? "" : buffer_text(&text));
    if (cgroup_is_v1(cgroup) && !kills_only)
        events->max = v1_limit_hits(cgroup);
    if (result == 0 && !figure_is_known(events->oom_kill))
        return cgroup_fail_malformed(cgroup, file, err);
    return result;
}

struct event_sum {
    const struct cgroup *top;
    bool kills_only;
    struct memory_events *events;
    struct error *err;
};

static int add_descendant(const struct cgroup *cgroup, void *context)
{
    struct event_sum *sum = context;
    struct memory_events more;
    if (cgroup == sum->top)
        return 0;
    int result = read_events_file(cgroup, sum->kills_only, &more, NULL);
    if (result == -EOPNOTSUPP || (result < 0 && cgroup_is_gone(cgroup)))
        return 0;
    *sum->events = combine(*sum->events, more, figure_add);
    return result < 0 ? read_events_file(cgroup, sum->kills_only, &more, sum->err) : 0;
}

int memory_events_read(const struct cgroup *cgroup, bool kills_only, struct memory_events *events,
                       struct error *err)
{
    int result = read_events_file(cgroup, kills_only, events, err);
    if (result < 0 || events_pass_upward(cgroup))
        return result;
    result = cgroup_walk(cgroup, add_descendant,
                         &(struct event_sum){cgroup, kills_only, events, err}, err);
    if (result < 0)
        *events = (struct memory_events){0};
    return result;
}

struct memory_events memory_local_events(const struct cgroup *cgroup)
{
    struct memory_events events = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (!events_pass_upward(cgroup))
        read_events_file(cgroup, false, &events, NULL);
    else if (cgroup_read(cgroup, "memory.events.local", &text, NULL) == 0)
        events = memory_events_parse(buffer_text(&text));
    return events;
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

struct figure memory_kills_in_removed_children(const struct cgroup *cgroup)
{
    /* The total comes first: a kill between the two reads must not look like a lost one. */
    struct memory_events all;
    if (!events_pass_upward(cgroup) || read_events_file(cgroup, true, &all, NULL) < 0)
        return UNKNOWN_FIGURE;
    struct figure still_there = figure_of(0);
    if (all.oom_kill.value > 0 && cgroup_walk(cgroup, add_local_kills, &still_there, NULL) < 0)
        return UNKNOWN_FIGURE;
    return figure_subtract(all.oom_kill, still_there);
}
