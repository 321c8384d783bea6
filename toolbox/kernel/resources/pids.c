#include "kernel/resources/pids.h"

#include "base/file.h"
#include "base/text.h"

struct tightest_limit pids_nearest_limit(const struct cgroup_chain *chain,
                                         struct tightest_limit smallest)
{
    VEC_FOREACH (level, chain) {
        if (level->path != smallest.headroom_at || level->path == smallest.set_by)
            continue;
        struct tightest_limit nearest = NO_LIMIT;
        tightest_limit_add(&nearest, level->path, cgroup_read_limit(level, "pids.max"),
                           cgroup_read_figure(level, "pids.current"));
        return nearest;
    }
    return smallest;
}

/* The root, and a cgroup that is gone or whose controller is off, have no file and add nothing. */
static void add_refusals(const struct cgroup *cgroup, const char *file, struct figure *sum)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!errno_is_gone(cgroup_read(cgroup, file, &text, NULL)))
        *sum = figure_add(*sum, figure_find(buffer_text(&text), "max"));
}

static int add_own_refusals(const struct cgroup *cgroup, void *sum)
{
    add_refusals(cgroup, "pids.events", sum);
    return 0;
}

/*
 * From Linux 6.11, which brought pids.events.local, v2 counts a refusal at the limit and above it.
 * Otherwise it is counted only in the very cgroup that forked.
 */
static bool counts_at_the_limit(const struct cgroup *cgroup)
{
    return !text_list_has(cgroup->mount->options, ",", "pids_localevents") &&
           faccessat(cgroup->fd, "pids.events.local", F_OK, 0) == 0;
}

struct figure pids_refused(const struct cgroup_chain *chain)
{
    if (chain->count == 0 || faccessat(chain->items[0].fd, "pids.events", F_OK, 0) < 0)
        return UNKNOWN_FIGURE;
    const struct cgroup *own = &chain->items[0];
    struct figure sum = figure_of(0);
    if (!counts_at_the_limit(own))
        return cgroup_walk(own, add_own_refusals, &sum, NULL) < 0 ? UNKNOWN_FIGURE : sum;
    add_refusals(own, "pids.events", &sum);
    VEC_FOREACH (level, chain)
        if (!path_is_within(level->path, own->path))
            add_refusals(level, "pids.events.local", &sum);
    return sum;
}
