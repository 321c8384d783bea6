#include "kernel/resources/memory.h"

#include "base/text.h"

static const char *usage_file(const struct cgroup *cgroup)
{
    return cgroup_is_v1(cgroup) ? "memory.usage_in_bytes" : "memory.current";
}

static struct figure known_or(struct figure figure, struct figure fallback)
{
    return figure_is_known(figure) ? figure : fallback;
}

static void parse_v1_stat(const char *text, struct memory_usage *usage)
{
    usage->anon = figure_find(text, "total_rss");
    usage->file = figure_find(text, "total_cache");
    usage->active_file = figure_find(text, "total_active_file");
    usage->inactive_file = figure_find(text, "total_inactive_file");
    usage->dirty = figure_find(text, "total_dirty");
    usage->writeback = figure_find(text, "total_writeback");
    usage->shmem = figure_find(text, "total_shmem");
    usage->swap = figure_find(text, "total_swap");
    usage->major_faults = figure_find(text, "total_pgmajfault");
    usage->refaults = figure_find(text, "total_workingset_refault_file");
}

static void parse_v2_stat(const char *text, struct memory_usage *usage)
{
    usage->anon = figure_find(text, "anon");
    usage->file = figure_find(text, "file");
    usage->active_file = figure_find(text, "active_file");
    usage->inactive_file = figure_find(text, "inactive_file");
    usage->dirty = figure_find(text, "file_dirty");
    usage->writeback = figure_find(text, "file_writeback");
    usage->shmem = figure_find(text, "shmem");
    usage->slab = figure_find(text, "slab");
    usage->reclaimable_slab = figure_find(text, "slab_reclaimable");
    usage->sock = figure_find(text, "sock");
    usage->major_faults = figure_find(text, "pgmajfault");
    usage->refaults = figure_find(text, "workingset_refault_file");
    if (!figure_is_known(usage->refaults))
        usage->refaults = figure_find(text, "workingset_refault");
    /* The total came with Linux 5.18; before that, these are the parts that have names. */
    usage->kernel = figure_find(text, "kernel");
    if (figure_is_known(usage->kernel))
        return;
    usage->kernel = usage->slab;
    static const char *const parts[] = {"kernel_stack", "pagetables", "percpu"};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        usage->kernel =
            figure_add(usage->kernel, known_or(figure_find(text, parts[i]), figure_of(0)));
}

void memory_stat_parse(int version, const char *text, struct memory_usage *usage)
{
    if (version == 1)
        parse_v1_stat(text, usage);
    else
        parse_v2_stat(text, usage);
    usage->working_set = figure_subtract(usage->current, usage->inactive_file);
}

struct figure memory_current(const struct cgroup *cgroup)
{
    return cgroup_read_figure(cgroup, usage_file(cgroup));
}

int memory_usage_read_quick(const struct cgroup *cgroup, struct memory_usage *usage,
                            struct error *err)
{
    *usage = (struct memory_usage){0};
    AUTO_BUFFER struct buffer text = {0};
    int result = cgroup_read_controller_file(cgroup, "memory", usage_file(cgroup), &text, err);
    if (result == -EOPNOTSUPP)
        return result;
    usage->current = result < 0 ? UNKNOWN_FIGURE : figure_parse(text.data);
    if (result == 0 && !figure_is_known(usage->current))
        result = cgroup_fail_malformed(cgroup, usage_file(cgroup), err);

    int stat_result = cgroup_read(cgroup, "memory.stat", &text, result < 0 ? NULL : err);
    if (stat_result == 0)
        memory_stat_parse(cgroup->mount->version, buffer_text(&text), usage);
    if (result < 0 || stat_result < 0)
        return result ?: stat_result;
    return figure_is_known(usage->working_set) ? 0
                                               : cgroup_fail_malformed(cgroup, "memory.stat", err);
}

int memory_usage_read(const struct cgroup *cgroup, struct memory_usage *usage, struct error *err)
{
    int result = memory_usage_read_quick(cgroup, usage, err);
    if (result == -EOPNOTSUPP)
        return result;
    if (cgroup_is_v1(cgroup)) {
        usage->peak = cgroup_read_figure(cgroup, "memory.max_usage_in_bytes");
        usage->kernel = cgroup_read_figure(cgroup, "memory.kmem.usage_in_bytes");
    } else {
        usage->peak = cgroup_read_figure(cgroup, "memory.peak");
        usage->swap = cgroup_read_figure(cgroup, "memory.swap.current");
    }
    return result;
}

bool memory_remainder(const struct memory_usage *usage, int64_t *bytes)
{
    /* What this kernel does not break out is left in the remainder. */
    struct figure named = figure_add(usage->anon, usage->file);
    named = figure_add(named, known_or(usage->kernel, figure_of(0)));
    named = figure_add(named, known_or(usage->sock, figure_of(0)));
    if (!figure_is_known(named) || !figure_is_known(usage->current))
        return false;
    *bytes = (int64_t)(usage->current.value - named.value);
    return true;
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

struct memory_limits memory_limits_read(const struct cgroup_chain *chain)
{
    const struct cgroup *own = &chain->items[0];
    struct memory_limits limits = {.max = memory_max_read(chain), .high = NO_LIMIT};
    if (cgroup_is_v1(own)) {
        struct figure soft = cgroup_read_limit(own, "memory.soft_limit_in_bytes");
        limits.low = soft.state == FIGURE_UNLIMITED ? figure_of(0) : soft;
        limits.swap = read_v1_swap_limit(chain);
        return limits;
    }
    limits.high = tightest_limit_read(chain, "memory.high", "memory.current");
    limits.swap = tightest_limit_read(chain, "memory.swap.max", "memory.swap.current");
    limits.low = cgroup_read_figure(own, "memory.low");
    limits.min = cgroup_read_figure(own, "memory.min");
    limits.oom_group = cgroup_read_figure(own, "memory.oom.group");
    return limits;
}
