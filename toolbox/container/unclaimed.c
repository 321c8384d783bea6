#include "container/unclaimed.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "container/members.h"

/* An engine writes its files a moment after the container's first process has started. */
#define CLAIM_WITHIN_USEC (2 * USEC_PER_SEC)

enum {
    ID_LENGTH = 64
};

struct namespaces {
    VEC_OF(uint64_t);
};

static uint64_t pid_namespace_of(const struct host *host, pid_t pid)
{
    uint64_t id = 0;
    return proc_peek_namespace(host->proc_fd, pid, "pid", &id) == 0 ? id : 0;
}

static char *id_in(const char *path)
{
    for (const char *at = path; *at; at++) {
        size_t length = strspn(at, "0123456789abcdef");
        if (length == ID_LENGTH)
            return xstrndup(at, length);
        at += length ? length - 1 : 0;
    }
    return NULL;
}

/* A cgroup is its own if nothing in it is outside its PID namespace, or one beneath that. */
static bool is_own_cgroup(const struct host *host, int controller, const char *path,
                          uint64_t namespace)
{
    AUTO(cgroup_close) struct cgroup cgroup = {0};
    AUTO(pid_list_free) struct pid_list pids = {0};
    if (text_equal(path, "/") ||
        cgroup_open(&host->cgroups.mounts[controller], path, &cgroup, NULL) < 0 ||
        cgroup_list_pids(&cgroup, &pids, NULL) < 0)
        return false;
    VEC_FOREACH (pid, &pids) {
        if (pid_namespace_of(host, *pid) == namespace)
            continue;
        AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, *pid);
        struct proc_status status;
        if (pid_fd >= 0 && proc_status_read(pid_fd, &status) == 0 && status.pid_levels <= 2)
            return false;
    }
    return true;
}

static void take_cgroups(const struct host *host, int pid_fd, uint64_t namespace,
                         struct container *container)
{
    AUTO(cgroup_paths_free) struct cgroup_paths paths = {0};
    cgroup_paths_read(&host->cgroups, pid_fd, &paths);
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++) {
        char *path = paths.of[controller];
        if (path && text_ends_with(path, "/init.scope"))
            *strrchr(path, '/') = '\0';
        if (!path || !*path || string_list_contains(&container->recorded_cgroups, path) ||
            !is_own_cgroup(host, controller, path, namespace))
            continue;
        string_list_add(&container->recorded_cgroups, path);
        container->id = container->id ?: id_in(path);
    }
}

static bool is_claimed(const struct host *host, const struct target_list *known, int pid_fd)
{
    AUTO(cgroup_paths_free) struct cgroup_paths paths = {0};
    cgroup_paths_read(&host->cgroups, pid_fd, &paths);
    VEC_FOREACH (target, known)
        if (container_is_live(&target->container) && !target->container.owner_uid &&
            members_include_known(target, pid_fd, &paths))
            return true;
    return false;
}

static void consider(const struct host *host, const struct target_list *known, pid_t pid,
                     uint64_t namespace, struct container_list *found)
{
    AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, pid);
    struct proc_status status;
    struct proc_stat stat;
    uint64_t mounts = 0;
    uint64_t host_mounts = 0;
    if (pid_fd < 0 || proc_status_read(pid_fd, &status) < 0 || status.pid_levels != 2 ||
        status.pids[1] != 1 || proc_stat_read(pid_fd, &stat) < 0 ||
        text_after(stat.comm, "runc:[") || proc_namespace_id(pid_fd, "mnt", &mounts) < 0 ||
        host_namespace_id(host, "mnt", &host_mounts) < 0 || mounts == host_mounts ||
        is_claimed(host, known, pid_fd))
        return;

    AUTO(container_free)
    struct container container = {.runtime = "unknown",
                                  .state = CONTAINER_RUNNING,
                                  .host_pid = pid,
                                  .start_ticks = stat.start_ticks};
    take_cgroups(host, pid_fd, namespace, &container);
    if (container.id && boottime_usec() - ticks_to_usec(stat.start_ticks) < CLAIM_WITHIN_USEC)
        return;
    if (container.id)
        container.name = xstrndup(container.id, 12);
    else if (container.recorded_cgroups.count > 0)
        container.name = xstrdup(strrchr(container.recorded_cgroups.items[0], '/') + 1);
    else
        container.name = xasprintf("pidns-%" PRIu64, namespace);
    VEC_PUSH(found, container);
    container = (struct container){0};
}

void unclaimed_discover(const struct host *host, const struct leads *leads,
                        const struct target_list *known, struct container_list *found)
{
    struct namespaces claimed = {0};
    host_namespace_id(host, "pid", VEC_ADD(&claimed));
    VEC_FOREACH (target, known)
        if (container_is_live(&target->container))
            target_namespace_id(target, "pid", VEC_ADD(&claimed));
    VEC_SORT(&claimed, compare_u64);

    VEC_FOREACH (pid, &leads->pids) {
        uint64_t namespace = pid_namespace_of(host, *pid);
        if (namespace && !VEC_SEARCH(&claimed, &namespace, compare_u64))
            consider(host, known, *pid, namespace, found);
    }
    VEC_FREE(&claimed);
}
