#include "target/owners.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "target/members.h"

const struct target *owner_of_process(const struct target_list *containers, int pid_fd)
{
    AUTO(cgroup_paths_free) struct cgroup_paths paths = {0};
    if (containers->count == 0 ||
        cgroup_paths_read(&containers->items[0].host->cgroups, pid_fd, &paths) < 0)
        return NULL;
    const struct target *best = NULL;
    VEC_FOREACH (target, containers) {
        int controller = target_member_controller(target);
        bool is_member =
            controller < 0 ? members_include(target, pid_fd) > 0
                           : paths.of[controller] && path_is_within(paths.of[controller],
                                                                    target->cgroups.of[controller]);
        /* A container can only have started after the one that holds it. */
        if (is_member && (!best || target->container.start_ticks > best->container.start_ticks))
            best = target;
    }
    return best;
}
