/*
 * LXC and Incus keep no state file. Their monitors' titles can be forged, but only root can make
 * the cgroup lxc.payload.NAME at the top of a hierarchy.
 */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "runtime/runtime.h"
#include "runtime/top_cgroup.h"

static void discover(struct discovery *discovery)
{
    const struct cgroup_mount *mounts = discovery->host->cgroups.mounts;
    const struct cgroup_mount *mount =
        mounts[CGROUP_PIDS].version ? &mounts[CGROUP_PIDS] : &mounts[CGROUP_FREEZER];
    AUTO_CLOSEDIR DIR *top = NULL;
    if (!mount->version || directory_open(mount->fd, ".", &top) < 0)
        return;
    struct store store = store_of_host(discovery, 0);
    for (struct dirent *entry; (entry = directory_next(top));) {
        const char *name = text_after(entry->d_name, "lxc.payload.");
        if (!name || !*name)
            continue;
        AUTO_FREE char *path = xasprintf("/%s", entry->d_name);
        struct container container = {.name = xstrdup(name),
                                      .id = xstrdup(name),
                                      .runtime = "lxc",
                                      .state = CONTAINER_RUNNING};
        string_list_add(&container.recorded_cgroups, path);
        cgroup_find_oldest(discovery->host, mount, path, &container);
        store_add(&store, &container);
    }
}

DEFINE_RUNTIME(lxc) = {
    .name = "lxc",
    .order = ORDER_STANDALONE,
    .discover = discover,
};
