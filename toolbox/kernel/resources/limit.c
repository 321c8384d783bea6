#include "kernel/resources/limit.h"

#include "base/text.h"

/* Returns whether the candidate became the new least. */
static bool lower_to(struct figure *least, struct figure candidate)
{
    struct figure before = *least;
    *least = figure_min(before, candidate);
    return least->state != before.state || least->value != before.value;
}

void tightest_limit_add(struct tightest_limit *tightest, const char *path, struct figure limit,
                        struct figure used)
{
    if (limit.state == FIGURE_UNLIMITED)
        return;
    if (lower_to(&tightest->limit, limit)) {
        tightest->set_by = figure_is_known(limit) ? path : NULL;
        tightest->used = figure_is_known(limit) ? used : UNKNOWN_FIGURE;
    }
    if (lower_to(&tightest->headroom, figure_subtract(limit, used)))
        tightest->headroom_at = figure_is_known(tightest->headroom) ? path : NULL;
}

struct tightest_limit tightest_limit_read(const struct cgroup_chain *chain, const char *limit_file,
                                          const char *usage_file)
{
    struct tightest_limit tightest = NO_LIMIT;
    VEC_FOREACH (level, chain) {
        struct figure limit = cgroup_read_limit(level, limit_file);
        if (limit.state != FIGURE_UNLIMITED)
            tightest_limit_add(&tightest, level->path, limit,
                               cgroup_read_figure(level, usage_file));
    }
    return tightest;
}

bool cgroup_lacks_file(const struct cgroup *cgroup, int result)
{
    return result == -ENOENT && !cgroup_is_gone(cgroup);
}

struct figure cgroup_read_limit(const struct cgroup *cgroup, const char *file)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = cgroup_read(cgroup, file, &text, NULL);
    if (result < 0)
        return cgroup_lacks_file(cgroup, result) ? UNLIMITED_FIGURE : UNKNOWN_FIGURE;
    return cgroup_parse_limit(buffer_text(&text));
}

int cgroup_fail_controller_off(const struct cgroup *cgroup, const char *controller,
                               struct error *err)
{
    if (text_equal(cgroup->path, "/"))
        error_record(err, STATUS_CANNOT_MEASURE, 0,
                     "the root cgroup keeps no %s figures of its own; name a container",
                     controller);
    else
        error_record(err, STATUS_CANNOT_MEASURE, 0,
                     "the %s controller is off for cgroup %s, so the kernel keeps no such figures; "
                     "enable it in the parent's cgroup.subtree_control",
                     controller, cgroup->path);
    return -EOPNOTSUPP;
}

int cgroup_read_controller_file(const struct cgroup *cgroup, const char *controller,
                                const char *file, struct buffer *contents, struct error *err)
{
    int result = cgroup_read(cgroup, file, contents, err);
    /* A v1 hierarchy has no switch for a controller, though its root lacks some files too. */
    bool can_be_off = !cgroup_is_v1(cgroup) || text_equal(cgroup->path, "/");
    return can_be_off && cgroup_lacks_file(cgroup, result)
               ? cgroup_fail_controller_off(cgroup, controller, err)
               : result;
}

int cgroup_fail_malformed(const struct cgroup *cgroup, const char *file, struct error *err)
{
    AUTO_FREE char *path = cgroup_file_path(cgroup, file);
    error_record(err, STATUS_CANNOT_MEASURE, 0, "%s does not hold the expected figures", path);
    return -EBADMSG;
}
