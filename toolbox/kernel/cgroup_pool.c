#include "kernel/cgroup_pool.h"

#include <limits.h>
#include <search.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/file_limit.h"
#include "base/text.h"

struct pooled_file {
    char *name;
    int fd; /* -1 unless it is kept open */
    bool is_limit;
    /* Its last reading, if that is kept. */
    uint64_t round;
    int result;
    char *text;
    struct figure figure; /* in place of the text, if it is no file */
};

struct pooled_folder {
    dev_t device;
    ino_t inode; /* not given to another cgroup while this one is held open */
    int fd;
    size_t users;
    struct cgroup_pool *pool;
    struct pooled_folder *parent; /* once it is known; counts as one of its users */
    VEC_OF(struct pooled_file);
};

static int compare_folders(const void *left, const void *right)
{
    const struct pooled_folder *a = left;
    const struct pooled_folder *b = right;
    return COMPARE(a->inode, b->inode) ?: COMPARE(a->device, b->device);
}

void cgroup_pool_add(struct cgroup_pool *pool, struct cgroup *cgroup)
{
    struct stat status;
    if (!pool || !cgroup->mount || cgroup->pooled || fstat(cgroup->fd, &status) < 0)
        return;
    struct pooled_folder *candidate = xcalloc(1, sizeof(*candidate));
    *candidate = (struct pooled_folder){
        .device = status.st_dev, .inode = status.st_ino, .fd = cgroup->fd, .pool = pool};
    struct pooled_folder **found =
        (struct pooled_folder **)tsearch(candidate, &pool->folders, compare_folders);
    if (!found) {
        free(candidate);
        return;
    }
    cgroup->pooled = *found;
    cgroup->pooled->users++;
    if (cgroup->pooled == candidate)
        return;
    free(candidate);
    close(cgroup->fd);
    cgroup->fd = cgroup->pooled->fd;
}

int pooled_folder_open_parent(struct pooled_folder *folder, struct cgroup *parent)
{
    struct stat status;
    if (!folder->parent && fstatat(folder->fd, "..", &status, 0) == 0) {
        const struct pooled_folder key = {.device = status.st_dev, .inode = status.st_ino};
        struct pooled_folder **found =
            (struct pooled_folder **)tfind(&key, &folder->pool->folders, compare_folders);
        folder->parent = found && *found != folder ? *found : NULL;
        if (folder->parent)
            folder->parent->users++;
    }
    if (!folder->parent)
        return -ENOENT;
    parent->pooled = folder->parent;
    parent->pooled->users++;
    parent->fd = parent->pooled->fd;
    return 0;
}

void pooled_folder_release(struct pooled_folder *folder)
{
    while (folder && --folder->users == 0) {
        struct pooled_folder *parent = folder->parent;
        tdelete(folder, &folder->pool->folders, compare_folders);
        VEC_FOREACH (file, folder) {
            close_fd(&file->fd);
            free(file->name);
            free(file->text);
        }
        close(folder->fd);
        free(folder->items);
        free(folder);
        folder = parent;
    }
}

void cgroup_pool_begin_round(struct cgroup_pool *pool, bool keep_open)
{
    pool->round++;
    pool->is_in_round = true;
    /* The other half is for what cannot do without a descriptor. */
    if (keep_open && pool->fd_limit == 0)
        pool->fd_limit = (int)(MIN(file_limit_raise(), (uint64_t)INT_MAX) / 2);
}

void cgroup_pool_end_round(struct cgroup_pool *pool)
{
    pool->is_in_round = false;
}

static struct pooled_file *find_or_add(struct pooled_folder *folder, const char *name)
{
    VEC_FOREACH (file, folder)
        if (text_equal(file->name, name))
            return file;
    struct pooled_file *file = VEC_ADD(folder);
    file->name = xstrdup(name);
    file->fd = -1;
    file->is_limit = text_ends_with(name, ".max") || text_ends_with(name, ".high") ||
                     text_ends_with(name, ".limit_in_bytes") || text_after(name, "cpu.cfs_");
    return file;
}

static int read_anew(const struct pooled_folder *folder, struct pooled_file *file,
                     struct buffer *contents)
{
    if (file->fd >= 0 && file_read_record_fd(file->fd, contents) == 0)
        return 0;
    /* The file goes when its controller is switched off, and a new one may have come since. */
    close_fd(&file->fd);
    buffer_set_length(contents, 0);
    AUTO_CLOSE int fd = file_open(folder->fd, file->name, O_RDONLY);
    int result = fd < 0 ? fd : file_read_record_fd(fd, contents);
    if (result == 0 && fd < folder->pool->fd_limit)
        file->fd = take_fd(&fd);
    return result;
}

int pooled_folder_read(struct pooled_folder *folder, const char *file, struct buffer *contents)
{
    const struct cgroup_pool *pool = folder->pool;
    if (!pool->is_in_round)
        return file_read_record(folder->fd, file, contents);
    struct pooled_file *known = find_or_add(folder, file);
    if (known->round == pool->round) {
        buffer_set_length(contents, 0);
        buffer_add_text(contents, known->text);
        return known->result;
    }
    int result = read_anew(folder, known, contents);
    if (pool->reads_once || (known->is_limit && folder->users > 1)) {
        known->round = pool->round;
        known->result = result;
        if (!text_equal(known->text, buffer_text(contents)))
            string_replace(&known->text, buffer_text(contents));
    }
    return result;
}

struct figure cgroup_once_a_round(const struct cgroup *cgroup, const char *name,
                                  struct figure (*work_out)(const struct cgroup *cgroup))
{
    struct pooled_folder *folder = cgroup->pooled;
    if (!folder || !folder->pool->is_in_round)
        return work_out(cgroup);
    if (find_or_add(folder, name)->round != folder->pool->round) {
        /* This may add files, and so move the others. */
        struct figure figure = work_out(cgroup);
        struct pooled_file *known = find_or_add(folder, name);
        known->round = folder->pool->round;
        known->figure = figure;
    }
    return find_or_add(folder, name)->figure;
}
