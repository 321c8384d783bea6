#include "target/host.h"

#include "kernel/inroot.h"
#include "kernel/procfs.h"

int host_open(struct host *host, uint64_t timeout_usec, struct error *err)
{
    const char *root = secure_getenv("CGDBG_HOST_ROOT");
    bool is_custom = root && *root;
    *host = CLOSED_HOST;
    host->timeout_usec = timeout_usec;
    host->root_fd = file_open(AT_FDCWD, is_custom ? root : "/", O_PATH | O_DIRECTORY);
    if (host->root_fd < 0)
        return error_system(err, host->root_fd, "cannot open the host's root %s",
                            is_custom ? root : "/");

    host->proc_fd = inroot_locate(host->root_fd, "/proc", O_DIRECTORY);
    int result = host->proc_fd < 0
                     ? host->proc_fd
                     : mount_table_read(host->proc_fd, "self/mountinfo", &host->mounts);
    if (result < 0)
        return error_system(err, result, "procfs must be mounted, but %s/proc/self/mountinfo fails",
                            is_custom ? root : "");
    cgroup_layout_open(host->root_fd, &host->mounts, &host->cgroups);
    return 0;
}

void host_close(struct host *host)
{
    cgroup_layout_close(&host->cgroups);
    mount_table_free(&host->mounts);
    close_fd(&host->proc_fd);
    close_fd(&host->root_fd);
}

int host_namespace_id(const struct host *host, const char *type, uint64_t *id)
{
    /* An LSM can guard init even from root. kthreadd has the same namespaces, bar the mounts. */
    AUTO_CLOSE int init_fd = proc_open(host->proc_fd, 1);
    int result = init_fd < 0 ? init_fd : proc_namespace_id(init_fd, type, id);
    if (!errno_is_denied(result))
        return result;
    AUTO_CLOSE int kthreadd_fd = proc_open(host->proc_fd, 2);
    return kthreadd_fd >= 0 && proc_namespace_id(kthreadd_fd, type, id) == 0 ? 0 : result;
}
