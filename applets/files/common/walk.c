#include "applets/files/common/walk.h"

#include "base/alloc.h"

char *path_last_name(const char *path)
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    return start == end ? xstrndup(path, end) : xstrndup(path + start, end - start);
}

static bool contains_itself(const struct walk_entry *folder)
{
    const struct stat *own = &folder->node->status;
    for (const struct walk_entry *above = folder->parent; above; above = above->parent)
        if (above->node->status.st_dev == own->st_dev && above->node->status.st_ino == own->st_ino)
            return true;
    return false;
}

bool walk_is_at_mount(const struct walk_entry *entry)
{
    return entry->parent && entry->parent->node->status.st_dev != entry->node->status.st_dev;
}

bool walk_may_enter(struct walk *walk, const struct walk_entry *folder)
{
    struct file_session *session = walk->session;
    enum file_storage storage = walk_is_at_mount(folder) ? folder->node->storage : STORAGE_LOCAL;
    if (walk_is_at_mount(folder) && walk->one_filesystem)
        return false;
    if (storage == STORAGE_KERNEL) {
        buffer_join(&walk->kernel_folders, ", ", folder->path);
    } else if (storage == STORAGE_REMOTE) {
        output_warn("%s: %s: not entered, since a FUSE or network mount may never answer; name it "
                    "to look inside",
                    session->call->name, folder->path);
        session->status = MAX(session->status, STATUS_FAILED);
    } else if (folder->depth >= WALK_DEPTH_MAX) {
        session_complain(session, folder->path, FILES_TOO_DEEP);
    } else if (contains_itself(folder)) {
        session_complain(session, folder->path, FILES_CYCLE);
    } else {
        return true;
    }
    return false;
}

bool walk_may_read(struct walk *walk, const struct walk_entry *file)
{
    enum file_storage storage = file->node->storage;
    if (!file->parent || storage == STORAGE_LOCAL ||
        (storage == STORAGE_REMOTE && !walk_is_at_mount(file)))
        return true;
    /* Once is enough for the thousands of files in /proc. */
    if (!walk->has_refused_read)
        session_complain(walk->session, file->path, FILES_READ_BY_NAME);
    walk->has_refused_read = true;
    return false;
}

/* A link that leads nowhere, or into a mount that may hang, stays a link. */
static void follow_link(struct files *files, struct file_node *link)
{
    struct file_node end = {0};
    unsigned flags = link->storage == STORAGE_REMOTE ? 0 : LOCATE_NOT_REMOTE;
    if (files_locate(files, link->path, flags, &end) == 0) {
        file_node_close(link);
        *link = end;
    }
}

static void walk_entry(struct walk *walk, const struct walk_entry *entry);

static void walk_folder(struct walk *walk, const struct walk_entry *folder)
{
    struct file_session *session = walk->session;
    AUTO(string_list_free) struct string_list names = {0};
    int result = files_list(&session->files, folder->node, &names);
    if (result < 0)
        session_complain(session, folder->path, result);
    string_list_sort(&names);
    for (size_t i = 0; i < names.count && !walk->is_stopped; i++) {
        AUTO_NODE struct file_node node = {0};
        AUTO_FREE char *path = path_join(folder->path, names.items[i]);
        result = files_child(&session->files, folder->node, names.items[i], &node)
                     ?: files_refresh_if_stale(&session->files, &node);
        if (result == 0 && walk->follows_links && S_ISLNK(node.status.st_mode))
            follow_link(&session->files, &node);
        /* In a live container, files come and go between the listing and the look. */
        if (result == 0)
            walk_entry(
                walk, &(struct walk_entry){path, names.items[i], &node, folder->depth + 1, folder});
        else if (result != -ENOENT && !(walk->one_filesystem && node.is_stale))
            session_complain(session, path, result);
    }
}

static void walk_entry(struct walk *walk, const struct walk_entry *entry)
{
    enum walk_step step = walk->visit(walk->context, entry);
    walk->is_stopped = step == WALK_STOP || walk->session->out->write_error;
    if (step != WALK_ON || !S_ISDIR(entry->node->status.st_mode))
        return;
    if (walk_may_enter(walk, entry))
        walk_folder(walk, entry);
    if (walk->leave)
        walk->leave(walk->context, entry);
}

void walk_path(struct walk *walk, const char *path, unsigned flags)
{
    AUTO_NODE struct file_node node = {0};
    AUTO_FREE char *name = path_last_name(path);
    if (!walk->is_stopped && session_locate(walk->session, path, flags, &node) == 0)
        walk_entry(walk, &(struct walk_entry){.path = path, .name = name, .node = &node});
}

void walk_end(struct walk *walk)
{
    if (walk->kernel_folders.length > 0)
        output_warn("%s: the kernel's own files were left out: %s", walk->session->call->name,
                    walk->kernel_folders.data);
    buffer_free(&walk->kernel_folders);
}
