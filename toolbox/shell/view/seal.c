/* Flags on a mount do not reach those beneath it, and mount_setattr() would need Linux 5.12. */
#include <sys/mount.h>

#include "collect/files/files.h"
#include "kernel/inroot.h"
#include "shell/view/root.h"

struct sealing {
    int root_fd, self_fd;
    bool is_writable;
    dev_t own_proc;
    struct mount_table table;
};

/*
 * An empty directory would be a wrong answer, and mode 0 does not stop CAP_DAC_READ_SEARCH. Under
 * hidepid=1, a process's directory refuses whoever may not trace it, and nothing may trace init.
 */
int view_close_path(int path_fd)
{
    /* stat() would ask a FUSE server. */
    AUTO_CLOSE int directory_fd =
        file_open(AT_FDCWD, path_of_fd(path_fd).text, O_PATH | O_DIRECTORY);
    const char *cover = directory_fd == -ENOTDIR ? OWN_PROC "/1/auxv" : OWN_PROC "/1";
    return mount(cover, path_of_fd(path_fd).text, NULL, MS_BIND, NULL) < 0 ? negative_errno() : 0;
}

/* These act on the host's kernel, or lead to its processes, wherever the container has them. */
static bool belongs_to_kernel(const struct mount *entry)
{
    return file_storage_of_type(entry->type) == STORAGE_KERNEL ||
           text_list_has("cgroup cgroup2 bpf binfmt_misc fusectl nsfs nfsd resctrl rpc_pipefs "
                         "selinuxfs smackfs fuse.lxcfs",
                         " ", entry->type);
}

static bool has_option(const struct mount *entry, const char *option)
{
    return text_list_has(entry->options, ",", option);
}

static bool needs_sealing(const struct sealing *job, const struct mount *entry)
{
    if (!path_is_within(entry->point, NEW_ROOT) || entry->device == job->own_proc)
        return false;
    return belongs_to_kernel(entry) || !has_option(entry, "nosuid") ||
           !has_option(entry, "nodev") || !has_option(entry, "noexec") ||
           (!job->is_writable && !has_option(entry, "ro"));
}

static bool lies_on(const struct sealing *job, int fd, const struct mount *entry)
{
    AUTO_BUFFER struct buffer info = {0};
    if (file_read_record(job->self_fd, short_text_of("fdinfo/%d", fd).text, &info) < 0)
        return false;
    const char *value = text_find_key(buffer_text(&info), "mnt_id");
    uint64_t id;
    return value && scan_u64(&value, &id) == 0 && id == entry->id;
}

/* A mount that cannot be reached, or that the container moves meanwhile, is left to the check. */
static int seal(const struct sealing *job, const struct mount *entry)
{
    const char *path = entry->point + strlen(NEW_ROOT);
    AUTO_CLOSE int fd = inroot_locate(job->root_fd, *path ? path : "/", O_NOFOLLOW);
    if (fd < 0 || !lies_on(job, fd, entry))
        return 0;
    if (belongs_to_kernel(entry))
        return view_close_path(fd);
    unsigned long flags = MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV | MS_NOEXEC;
    if (!job->is_writable || has_option(entry, "ro"))
        flags |= MS_RDONLY;
    if (has_option(entry, "nosymfollow"))
        flags |= MS_NOSYMFOLLOW;
    return mount(NULL, path_of_fd(fd).text, NULL, flags, NULL) < 0 ? negative_errno() : 0;
}

/* Whether another mount covers it, or a directory on the way to it. */
static bool is_hidden(const struct mount_table *table, const struct mount *entry)
{
    const struct mount *came_from = NULL;
    for (size_t depth = 0; entry && depth < table->count; depth++) {
        const struct mount *parent = NULL;
        VEC_FOREACH (other, table) {
            if (other == entry || other == came_from)
                continue;
            bool is_on_top = other->parent_id == entry->id;
            bool is_beside = other->parent_id == entry->parent_id;
            if ((is_on_top && text_equal(other->point, entry->point)) ||
                (is_beside && path_is_within(entry->point, other->point) &&
                 !text_equal(other->point, entry->point)))
                return true;
            if (other->id == entry->parent_id && path_is_within(other->point, NEW_ROOT))
                parent = other;
        }
        came_from = entry;
        entry = parent;
    }
    return false;
}

static int read_mounts(struct sealing *job, struct error *err)
{
    mount_table_free(&job->table);
    int result = mount_table_read(job->self_fd, "mountinfo", &job->table);
    return result < 0 ? error_system(err, result, "cannot list the container's mounts") : 0;
}

static int seal_all(struct sealing *job, struct error *err)
{
    VEC_FOREACH (entry, &job->table) {
        int result = needs_sealing(job, entry) ? seal(job, entry) : 0;
        if (result < 0)
            return error_system(err, result, "cannot restrict the mount on /%s",
                                text_after(entry->point, NEW_ROOT "/") ?: "");
    }
    return 0;
}

static int check_all(const struct sealing *job, struct error *err)
{
    VEC_FOREACH (entry, &job->table)
        if (needs_sealing(job, entry) && !is_hidden(&job->table, entry))
            return error_set(err, STATUS_CANNOT_MEASURE,
                             "cannot reach the mount on /%s to restrict it, so busybox was not "
                             "started; cgdbg's own file applets still work",
                             text_after(entry->point, NEW_ROOT "/") ?: "");
    return 0;
}

int view_seal_mounts(int root_fd, int self_fd, bool is_writable, struct error *err)
{
    struct stat own_proc;
    if (stat(OWN_PROC, &own_proc) < 0)
        return error_system(err, errno, "cannot mount a procfs");
    struct sealing job = {.root_fd = root_fd,
                          .self_fd = self_fd,
                          .is_writable = is_writable,
                          .own_proc = own_proc.st_dev};
    int result = read_mounts(&job, err)
                     ?: seal_all(&job, err) ?: read_mounts(&job, err) ?: check_all(&job, err);
    mount_table_free(&job.table);
    return result;
}
