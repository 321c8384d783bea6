#include "container/owners.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "container/members.h"

static size_t nesting_of(const struct target *target)
{
    int controller = target_member_controller(target);
    return controller < 0 ? 0 : strlen(target->cgroups.of[controller]);
}

/* Where cgroups do not tell, a container can only have started after the one that holds it. */
static struct target *inner_of(struct target *best, struct target *other)
{
    if (!best)
        return other;
    int order = COMPARE(nesting_of(other), nesting_of(best))
                    ?: COMPARE(other->container.start_ticks, best->container.start_ticks);
    return order > 0 ? other : best;
}

struct target *owner_of_process(const struct target_list *containers, int pid_fd)
{
    AUTO(cgroup_paths_free) struct cgroup_paths paths = {0};
    if (containers->count == 0 ||
        cgroup_paths_read(&containers->items[0].host->cgroups, pid_fd, &paths) < 0)
        return NULL;
    struct target *best = NULL;
    VEC_FOREACH (target, containers)
        if (members_include_known(target, pid_fd, &paths))
            best = inner_of(best, target);
    return best;
}

struct target *owner_of_cgroup(const struct target_list *containers, const char *path)
{
    struct target *best = NULL;
    VEC_FOREACH (target, containers) {
        const char *own = target->cgroups.of[CGROUP_UNIFIED];
        if (own && path_is_within(path, own))
            best = inner_of(best, target);
    }
    return best;
}
