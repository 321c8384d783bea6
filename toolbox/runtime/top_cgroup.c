#include "runtime/top_cgroup.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/cgroup.h"
#include "kernel/procfs.h"

/* A short id, as plain runc allows, could be part of any unit's name. */
enum {
    UNMISTAKABLE_ID_LENGTH = 32
};

static bool is_recorded(const struct cgroup_mount *mount, const struct container *container,
                        const char *path)
{
    VEC_FOREACH (recorded, &container->recorded_cgroups)
        if (text_equal(*recorded, path) || text_equal(text_after(*recorded, mount->point), path))
            return true;
    return false;
}

/* ID, PREFIX-ID, PREFIX-ID.scope and SLICE:PREFIX:ID, but not a monitor's or a mount's cgroup. */
static bool is_named_for(const struct container *container, const char *path)
{
    if (!container->id || strlen(container->id) < UNMISTAKABLE_ID_LENGTH)
        return false;
    const char *name = strrchr(path, '/') + 1;
    const char *id = strstr(name, container->id);
    if (!id || strstr(name, "conmon") || (id != name && id[-1] != '-' && id[-1] != ':'))
        return false;
    const char *rest = id + strlen(container->id);
    return !*rest || text_equal(rest, ".scope");
}

/* Cuts the path at the highest level that is the container's. */
static bool cut_to_top(const struct cgroup_mount *mount, const struct container *container,
                       char *path)
{
    for (char *end = path; *end && end[1];) {
        end = strchrnul(end + 1, '/');
        char separator = *end;
        *end = '\0';
        if (is_recorded(mount, container, path) || is_named_for(container, path))
            return true;
        *end = separator;
    }
    return false;
}

void top_cgroups_find(const struct cgroup_layout *layout, const struct container *container,
                      struct cgroup_paths *paths)
{
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++) {
        char **path = &paths->of[controller];
        if (*path && !cut_to_top(&layout->mounts[controller], container, *path))
            string_replace(path, NULL);
    }
}

void cgroup_find_oldest(const struct host *host, const struct cgroup_mount *mount, const char *path,
                        struct container *container)
{
    AUTO(cgroup_close) struct cgroup cgroup = {0};
    AUTO(pid_list_free) struct pid_list pids = {0};
    if (cgroup_open(mount, path, &cgroup, NULL) == 0)
        cgroup_list_pids(&cgroup, &pids, NULL);
    pid_list_normalize(&pids);
    VEC_FOREACH (pid, &pids) {
        AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, *pid);
        struct proc_stat stat;
        if (pid_fd < 0 || proc_stat_read(pid_fd, &stat) < 0 ||
            (container->host_pid && stat.start_ticks >= container->start_ticks))
            continue;
        container->host_pid = *pid;
        container->start_ticks = stat.start_ticks;
    }
}
