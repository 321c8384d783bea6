#include "kernel/resources/memory.h"

#include "base/text.h"

static struct figure memory_current(const struct cgroup *cgroup)
{
    return cgroup_read_figure(cgroup,
                              cgroup_is_v1(cgroup) ? "memory.usage_in_bytes" : "memory.current");
}

/* Before Linux 5.11, a v1 parent could opt out of counting, and so of limiting, its children. */
static bool binds_first(const struct cgroup_chain *chain, const struct cgroup *level)
{
    if (!cgroup_is_v1(level) || level == chain->items)
        return true;
    struct figure is_hierarchical = cgroup_read_figure(level, "memory.use_hierarchy");
    return !figure_is_known(is_hierarchical) || is_hierarchical.value != 0;
}

struct figure memory_level_limit(const struct cgroup_chain *chain, const struct cgroup *level)
{
    /* Every v1 cgroup has the file, so there its absence proves nothing. */
    struct figure limit = cgroup_is_v1(level) ? cgroup_read_figure(level, "memory.limit_in_bytes")
                                              : cgroup_read_limit(level, "memory.max");
    return limit.state == FIGURE_UNLIMITED || binds_first(chain, level) ? limit : UNLIMITED_FIGURE;
}

/* Inside a container the mount starts at its own cgroup, and only v1 tells what lies above. */
static void add_hidden_ancestors(const struct cgroup *own, struct tightest_limit *tightest)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!cgroup_is_v1(own) || (text_equal(own->mount->root, "/") && !text_equal(own->path, "/")) ||
        cgroup_read(own, "memory.stat", &text, NULL) < 0)
        return;
    const char *found = text_find_key(buffer_text(&text), "hierarchical_memory_limit");
    struct figure limit = found ? cgroup_parse_limit(found) : UNKNOWN_FIGURE;
    if (figure_to_double(limit) < figure_to_double(tightest->limit))
        tightest_limit_add(tightest, NULL, limit, UNKNOWN_FIGURE);
}

struct tightest_limit memory_max_read(const struct cgroup_chain *chain)
{
    struct tightest_limit tightest = NO_LIMIT;
    VEC_FOREACH (level, chain) {
        struct figure limit = memory_level_limit(chain, level);
        if (limit.state != FIGURE_UNLIMITED)
            tightest_limit_add(&tightest, level->path, limit, memory_current(level));
    }
    add_hidden_ancestors(&chain->items[0], &tightest);
    return tightest;
}

/* v1 limits memory and swap together. */
static struct tightest_limit read_v1_swap_limit(const struct cgroup_chain *chain)
{
    struct tightest_limit tightest = NO_LIMIT;
    VEC_FOREACH (level, chain) {
        struct figure both = cgroup_read_limit(level, "memory.memsw.limit_in_bytes");
        if (both.state == FIGURE_UNLIMITED || !binds_first(chain, level))
            continue;
        AUTO_BUFFER struct buffer stat = {0};
        cgroup_read(level, "memory.stat", &stat, NULL);
        tightest_limit_add(&tightest, level->path,
                           figure_subtract(both, memory_level_limit(chain, level)),
                           figure_find(buffer_text(&stat), "total_swap"));
    }
    return tightest;
}

struct tightest_limit memory_swap_max_read(const struct cgroup_chain *chain)
{
    return cgroup_is_v1(chain->items)
               ? read_v1_swap_limit(chain)
               : tightest_limit_read(chain, "memory.swap.max", "memory.swap.current");
}

struct tightest_limit memory_high_read(const struct cgroup_chain *chain)
{
    return cgroup_is_v1(chain->items) ? NO_LIMIT
                                      : tightest_limit_read(chain, "memory.high", "memory.current");
}
