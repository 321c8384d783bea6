#include "container/root.h"

#include <limits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/passing.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "kernel/capabilities.h"

#define JOINING_CAPABILITIES (CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_SYS_CHROOT))

struct search {
    const struct target *target;
    int own_root_fd;
    int socket_fd;
};

int target_open_process_root(const struct target *target, struct error *err)
{
    return target_open_proc_entry(target, "root", O_PATH | O_DIRECTORY, err);
}

int root_read_path(int root_fd, struct buffer *path)
{
    return file_read_link(AT_FDCWD, short_text_of("/proc/self/fd/%d", root_fd).text, path);
}

bool target_is_chrooted(const struct target *target, struct buffer *path)
{
    AUTO_CLOSE int thread_fd = proc_open_live_thread(target->pid_fd);
    return file_read_link(thread_fd, "root", path) == 0 && !text_equal(path->data, "/");
}

static bool may_have_wider_root(const struct target *target)
{
    AUTO_BUFFER struct buffer path = {0};
    return target->kind == TARGET_CONTAINER && target_is_chrooted(target, &path);
}

/* For a worker, whose root becomes that of the namespace. */
static int join_mounts(const struct target *target)
{
    AUTO_CLOSE int mounts_fd = target_open_proc_entry(target, "ns/mnt", O_RDONLY, NULL);
    if (mounts_fd < 0 || setns(mounts_fd, CLONE_NEWNS) == 0)
        return MIN(mounts_fd, 0);
    /* The owner of a rootless container has the capabilities only in its user namespace. */
    AUTO_CLOSE int user_fd = target_open_proc_entry(target, "ns/user", O_RDONLY, NULL);
    return prctl(PR_SET_DUMPABLE, 0) == 0 && setns(user_fd, CLONE_NEWUSER) == 0 &&
                   setns(mounts_fd, CLONE_NEWNS) == 0
               ? 0
               : -EPERM;
}

static bool is_same_directory(int first_fd, int second_fd)
{
    struct statx first, second;
    return statx(first_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &first) == 0 &&
           statx(second_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &second) == 0 &&
           first.stx_ino == second.stx_ino && first.stx_dev_major == second.stx_dev_major &&
           first.stx_dev_minor == second.stx_dev_minor;
}

/* This needs no capability to join anything, but FUSE may refuse it. ".." stops at the top. */
static int climb_to_top(int start_fd)
{
    char path[PATH_MAX] = "..";
    for (size_t length = strlen(path); length + sizeof("/..") < sizeof(path); length += 3)
        memcpy(path + length, "/..", sizeof("/.."));
    return file_open(start_fd, path, O_PATH | O_DIRECTORY);
}

static int find_root(void *context, struct buffer *reply)
{
    (void)reply;
    const struct search *search = context;
    AUTO_CLOSE int our_root_fd = file_open(AT_FDCWD, "/", O_PATH);
    AUTO_CLOSE int top_fd = join_mounts(search->target) == 0 ? file_open(AT_FDCWD, "/", O_PATH)
                                                             : climb_to_top(search->own_root_fd);
    /* Where the runtime itself used only chroot(), what lies above is the host's. */
    bool is_hosts = top_fd >= 0 && (is_same_directory(top_fd, search->target->host->root_fd) ||
                                    is_same_directory(top_fd, our_root_fd));
    return descriptor_send(search->socket_fd, is_hosts ? search->own_root_fd : top_fd);
}

static int open_namespace_root(const struct target *target, int own_root_fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return negative_errno();
    AUTO_CLOSE int own_end = ends[0];
    AUTO_CLOSE int worker_end = ends[1];
    AUTO_BUFFER struct buffer reply = {0};
    return worker_run_one(find_root, &(struct search){target, own_root_fd, worker_end},
                          target->host->timeout_usec, &reply)
               ?: descriptor_receive(own_end);
}

int target_open_root(const struct target *target, struct error *err)
{
    AUTO_CLOSE int own_fd = target_open_process_root(target, err);
    if (own_fd < 0 || !may_have_wider_root(target))
        return take_fd(&own_fd);
    int fd = open_namespace_root(target, own_fd);
    if (fd >= 0)
        return fd;
    return target_check_alive(target, err)
               ?: error_system(err, fd, "cannot find the root of %s above its process's chroot",
                               target->container.name);
}

/* The kernel lists only the mounts beneath the root of the process that is asked about. */
static int list_from_inside(void *context, struct buffer *reply)
{
    const struct search *search = context;
    AUTO_CLOSE int self_fd = file_open(AT_FDCWD, "/proc/self", O_PATH);
    return join_mounts(search->target) ?: file_read(self_fd, "mountinfo", MOUNTINFO_MAX, reply);
}

static int read_namespace_mounts(const struct target *target, struct mount_table *table,
                                 struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = worker_run_one(list_from_inside, &(struct search){.target = target},
                                target->host->timeout_usec, &text);
    if (result == 0) {
        mount_table_parse(buffer_text(&text), table);
        return 0;
    }
    const char *job = "listing the mounts of a container whose first process has changed its root";
    return target_check_alive(target, err)
               ?: capabilities_require(JOINING_CAPABILITIES, job, err)
                      ?: error_system(err, result, "%s failed", job);
}

static int read_process_mounts(const struct target *target, struct mount_table *table,
                               struct error *err)
{
    AUTO_CLOSE int thread_fd = proc_open_live_thread(target->pid_fd);
    int result = thread_fd < 0 ? thread_fd : mount_table_read(thread_fd, "mountinfo", table);
    if (result == 0)
        return 0;
    return target_check_alive(target, err)
               ?: error_system(err, result, "cannot read /proc/%d/mountinfo",
                               target->container.host_pid);
}

int target_read_mounts(const struct target *target, struct mount_table *table, struct error *err)
{
    if (!may_have_wider_root(target))
        return read_process_mounts(target, table, err);
    AUTO_BUFFER struct buffer path = {0};
    AUTO_CLOSE int root_fd = target_open_root(target, err);
    if (root_fd < 0)
        return root_fd;
    return root_read_path(root_fd, &path) == 0 && text_equal(path.data, "/")
               ? read_namespace_mounts(target, table, err)
               : read_process_mounts(target, table, err);
}
