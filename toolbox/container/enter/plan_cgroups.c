/*
 * The cgroups to join are those of the first process itself, not the container's top ones: on v2, a
 * cgroup with children takes no processes.
 */
#include "base/text.h"
#include "container/enter/plan.h"
#include "kernel/inroot.h"

/* `controllers` is the middle field of a line of /proc/PID/cgroup, and is empty for v2. */
static bool serves(int version, const char *options, const char *controllers)
{
    if (!*controllers)
        return version == 2;
    AUTO_BUFFER struct buffer first = {0};
    buffer_add(&first, controllers, strcspn(controllers, ","));
    return version == 1 && text_list_has(options, ",", buffer_text(&first));
}

static int open_procs(const struct cgroup_mount *mount, const char *path, struct error *err)
{
    AUTO(cgroup_close) struct cgroup cgroup = {0};
    int result = cgroup_open(mount, path, &cgroup, err);
    if (result < 0)
        return result;
    int fd = file_open(cgroup.fd, "cgroup.procs", O_WRONLY);
    if (fd >= 0)
        return fd;
    AUTO_FREE char *full_path = cgroup_file_path(&cgroup, "cgroup.procs");
    return error_system(err, fd, "cannot write to %s", full_path);
}

static int open_in_hierarchy(const struct host *host, const char *controllers, const char *path,
                             struct error *err)
{
    for (int controller = 0; controller < CGROUP_CONTROLLER_COUNT; controller++) {
        const struct cgroup_mount *mount = &host->cgroups.mounts[controller];
        if (serves(mount->version, mount->options, controllers))
            return open_procs(mount, path, err);
    }
    /* Hierarchies that cgdbg measures nothing in, such as net_cls and hugetlb, set limits too. */
    VEC_FOREACH (mount, &host->mounts) {
        if (!text_equal(mount->type, "cgroup") ||
            !serves(1, mount->filesystem_options, controllers))
            continue;
        AUTO_CLOSE int fd = inroot_locate(host->root_fd, mount->point, O_DIRECTORY);
        struct cgroup_mount other = {
            .version = 1, .fd = fd, .point = (char *)mount->point, .root = (char *)mount->root};
        if (fd >= 0)
            return open_procs(&other, path, err);
    }
    return error_set(err, STATUS_CANNOT_MEASURE, "the %s hierarchy is not mounted",
                     *controllers ? controllers : "unified");
}

int entry_plan_open_cgroups(const struct target *target, int thread_fd, struct entry_plan *plan,
                            struct error *err)
{
    const char *name = target->container.name;
    if (target->container.state == CONTAINER_PAUSED)
        return error_set(err, STATUS_FAILED,
                         "%s is paused, so a program in its cgroup would freeze too; resume it, or "
                         "use `cgdbg %s shell`",
                         name, name);

    AUTO_BUFFER struct buffer theirs = {0};
    AUTO_BUFFER struct buffer ours = {0};
    int result = file_read(thread_fd, "cgroup", SMALL_FILE_MAX, &theirs)
                     ?: file_read(target->host->proc_fd, "self/cgroup", SMALL_FILE_MAX, &ours);
    if (result < 0)
        return error_system(err, result, "cannot read the cgroups of %s", name);

    size_t count = 0;
    char *cursor = theirs.data;
    for (char *line; cursor && (line = text_next_line(&cursor));) {
        if (text_list_has(buffer_text(&ours), "\n", line))
            continue;
        char *controllers = strchr(line, ':');
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path || count == HIERARCHIES_MAX)
            return error_system(err, EINVAL, "cannot read the cgroups of %s", name);
        *path++ = '\0';
        int fd = open_in_hierarchy(target->host, controllers, path, err);
        if (fd < 0)
            return error_context(err, fd, "cannot join the cgroup of %s", name);
        plan->cgroup_fds[count++] = fd;
    }
    /* An exiting process shows the root of each v1 hierarchy, where no limit applies. */
    return target_check_alive(target, err);
}
