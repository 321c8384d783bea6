#include "collect/files/mounts.h"

#include <sys/statvfs.h>

#include "base/text.h"
#include "base/worker.h"
#include "collect/files/files.h"
#include "collect/subject.h"
#include "kernel/inroot.h"

enum file_storage file_storage_of_type(const char *type)
{
    if (text_list_has("proc sysfs debugfs tracefs securityfs configfs efivarfs pstore", " ", type))
        return STORAGE_KERNEL;
    if (text_after(type, "fuse.") || text_after(type, "fuseblk") ||
        text_list_has("fuse virtiofs nfs nfs4 cifs smb3 9p ceph afs lustre gfs2 ocfs2 beegfs gpfs "
                      "orangefs pvfs2 coda vboxsf autofs",
                      " ", type))
        return STORAGE_REMOTE;
    return STORAGE_LOCAL;
}

/* The mounts on the way to a path, by parent and then from the outermost. */
struct way {
    VEC_OF(const struct mount *);
};

static int compare_parents(const void *a, const void *b)
{
    return COMPARE((*(const struct mount *const *)a)->parent_id,
                   (*(const struct mount *const *)b)->parent_id);
}

static int compare_steps(const void *a, const void *b)
{
    const struct mount *first = *(const struct mount *const *)a;
    const struct mount *second = *(const struct mount *const *)b;
    return compare_parents(a, b)
               ?: COMPARE(strlen(first->point), strlen(second->point)) ?: COMPARE(first, second);
}

static const struct mount *next_on_way(const struct way *way, const struct mount *holder)
{
    const struct mount *key = &(struct mount){.parent_id = holder->id};
    const struct mount **next = VEC_SEARCH(way, &key, compare_parents);
    while (next && next > way->items && compare_parents(next - 1, next) == 0)
        next--;
    return next ? *next : NULL;
}

const struct mount *mount_holding_path(const struct mount_table *table, const char *path)
{
    struct way way = {0};
    const struct mount *holder = NULL;
    VEC_FOREACH (mount, table) {
        if (!path_is_within(path, mount->point))
            continue;
        if (!holder || strlen(mount->point) < strlen(holder->point))
            holder = mount;
        if (mount->parent_id != mount->id)
            VEC_PUSH(&way, mount);
    }
    VEC_SORT(&way, compare_steps);
    /* Down from the root, as a lookup goes: the first mount on the way hides any deeper one. */
    const struct mount *next;
    for (size_t steps = 0; steps < way.count && (next = next_on_way(&way, holder)); steps++)
        holder = next;
    VEC_FREE(&way);
    return holder;
}

struct survey {
    struct files files;
    struct mount_usage_list *list;
};

static bool is_covered(const struct mount_table *table, const struct mount *mount, int fd)
{
    struct statx found;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &found) == 0 &&
        (found.stx_mask & STATX_MNT_ID))
        return found.stx_mnt_id != mount->id;
    return mount_holding_path(table, mount->point) != mount;
}

static int measure(void *context, size_t job, struct buffer *reply)
{
    struct survey *survey = context;
    const struct mount_table *table = &survey->list->table;
    const struct mount *mount = survey->list->items[job].mount;
    struct statvfs figures = {0};
    files_join_owner_if_refused(&survey->files);
    if (!text_equal(mount->type, "autofs")) {
        AUTO_CLOSE int fd = inroot_locate(survey->files.root_fd, mount->point, O_NOFOLLOW);
        if (fd < 0)
            return mount_holding_path(table, mount->point) == mount ? fd : -ESTALE;
        if (is_covered(table, mount, fd))
            return -ESTALE;
        if (fstatvfs(fd, &figures) < 0)
            return negative_errno();
        /* To those whom it does not admit, FUSE reports an empty filesystem and no error. */
        if (text_after(mount->type, "fuse") && figures.f_namemax == 0 && figures.f_blocks == 0 &&
            fstat(fd, &(struct stat){0}) < 0 && errno == EACCES)
            return FILES_REFUSED_BY_FUSE;
    }
    REPLY_ADD(reply, &figures);
    return 0;
}

static void collect(void *context, size_t job, int result, const struct buffer *reply)
{
    struct mount_usage *usage = &((struct survey *)context)->list->items[job];
    struct statvfs figures = {0};
    usage->problem = result
                         ?: REPLY_TAKE(&(struct reply_reader){.reply = reply}, &figures) ? 0
                                                                                         : -EBADMSG;
    if (usage->problem < 0)
        return;
    uint64_t unit = figures.f_frsize ?: figures.f_bsize;
    usage->size_bytes = figure_scale(figure_of(figures.f_blocks), unit, 1);
    usage->used_bytes = figure_scale(
        figure_subtract(figure_of(figures.f_blocks), figure_of(figures.f_bfree)), unit, 1);
    usage->available_bytes = figure_scale(figure_of(figures.f_bavail), unit, 1);
    usage->inodes = figure_of(figures.f_files);
    usage->inodes_used = figure_subtract(usage->inodes, figure_of(figures.f_ffree));
    usage->inodes_available = figure_of(figures.f_ffree);
}

static uint64_t identify(void *context, size_t job)
{
    return ((struct survey *)context)->list->items[job].mount->id;
}

static void add_mount(struct mount_usage_list *list, const struct mount *mount)
{
    if (mount)
        VEC_PUSH(list, {.mount = mount,
                        .is_read_only = text_list_has(mount->options, ",", "ro") ||
                                        text_list_has(mount->filesystem_options, ",", "ro")});
}

int target_measure_mounts(const struct target *target, const struct string_list *points,
                          struct mount_usage_list *list, struct error *err)
{
    struct survey survey = {.list = list};
    int result = files_open(target, "/", &survey.files, err);
    if (result < 0)
        return result;
    list->table = survey.files.mounts;
    for (size_t i = 0; i < (points ? points->count : list->table.count); i++)
        add_mount(list, points ? mount_holding_path(&list->table, points->items[i])
                               : &list->table.items[i]);
    result = worker_run_batch(&(struct worker_batch){
        .job_count = list->count,
        .timeout_usec = target->host->timeout_usec,
        .context = &survey,
        .subject = target_subject(target),
        .identify = identify,
        .run = measure,
        .collect = collect,
    });
    result = result < 0 ? error_system(err, result, "cannot start a worker")
                        : files_check_still_there(&survey.files, err);
    survey.files.mounts = (struct mount_table){0};
    files_close(&survey.files);
    return result;
}

void mount_usage_list_free(struct mount_usage_list *list)
{
    mount_table_free(&list->table);
    VEC_FREE(list);
}
