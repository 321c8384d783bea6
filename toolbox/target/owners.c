#include "target/owners.h"

#include "base/cleanup.h"
#include "target/members.h"

const struct target *owner_of_process(const struct target_list *containers, int pid_fd)
{
    AUTO(cgroup_paths_free) struct cgroup_paths paths = {0};
    if (containers->count == 0 ||
        cgroup_paths_read(&containers->items[0].host->cgroups, pid_fd, &paths) < 0)
        return NULL;
    const struct target *best = NULL;
    VEC_FOREACH (target, containers) {
        /* A container can only have started after the one that holds it. */
        if (members_include_known(target, pid_fd, &paths) &&
            (!best || target->container.start_ticks > best->container.start_ticks))
            best = target;
    }
    return best;
}
