#include "container/rootless.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"

bool process_belongs_to(int pid_fd, const struct proc_status *status, uid_t user)
{
    if (status->uid == user && status->effective_uid == user)
        return true;
    AUTO_CLOSE int thread_fd = proc_open_live_thread(pid_fd);
    AUTO_CLOSE int namespace =
        thread_fd < 0 ? thread_fd : file_open(thread_fd, "ns/user", O_RDONLY);
    while (namespace >= 0) {
        uid_t owner;
        if (ioctl(namespace, NS_GET_OWNER_UID, &owner) == 0 && owner == user)
            return true;
        int parent = ioctl(namespace, NS_GET_PARENT);
        close_fd(&namespace);
        namespace = parent;
    }
    return false;
}

void target_drop_foreign_cgroups(struct target *target)
{
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++) {
        AUTO(cgroup_close) struct cgroup cgroup = {0};
        struct stat folder;
        if (target_open_cgroup(target, controller, &cgroup, NULL) < 0 ||
            fstat(cgroup.fd, &folder) < 0 || folder.st_uid != target->container.owner_uid)
            string_replace(&target->cgroups.of[controller], NULL);
    }
}
