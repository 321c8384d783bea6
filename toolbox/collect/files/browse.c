#include "collect/files/browse.h"

#include "base/alloc.h"
#include "base/worker.h"
#include "collect/files/files.h"

/* In a worker's reply, each entry is a byte of these, then the name and its NUL. */
enum {
    ENTRY_PRESENT = 1 << 0,
    ENTRY_LINK = 1 << 1,
    ENTRY_FOLDER = 1 << 2,
};

struct request {
    struct files files;
    const char *path;
    bool wants_entries;
};

static char classify(struct files *files, const struct file_node *folder, const char *name)
{
    AUTO_NODE struct file_node node = {0};
    AUTO_NODE struct file_node destination = {0};
    if (files_child(files, folder, name, &node) < 0)
        return ENTRY_PRESENT;
    if (!S_ISLNK(node.status.st_mode))
        return ENTRY_PRESENT | (S_ISDIR(node.status.st_mode) ? ENTRY_FOLDER : 0);
    /* One link into a mount that hangs must not cost the whole listing. */
    unsigned flags = folder->storage == STORAGE_REMOTE ? 0 : LOCATE_NOT_REMOTE;
    bool is_folder = files_locate(files, node.path, flags, &destination) == 0 &&
                     S_ISDIR(destination.status.st_mode);
    return ENTRY_PRESENT | ENTRY_LINK | (is_folder ? ENTRY_FOLDER : 0);
}

static int answer(void *context, struct buffer *reply)
{
    struct request *request = context;
    struct files *files = &request->files;
    AUTO_NODE struct file_node folder = {0};
    files_join_owner_if_refused(files);
    int result = files_locate(files, request->path, 0, &folder);
    if (result < 0 || !S_ISDIR(folder.status.st_mode))
        return result ?: -ENOTDIR;
    if (!request->wants_entries) {
        buffer_add_text(reply, folder.path);
        return 0;
    }
    AUTO(string_list_free) struct string_list names = {0};
    result = files_list(files, &folder, &names);
    string_list_sort(&names);
    VEC_FOREACH (name, &names) {
        worker_heartbeat();
        buffer_add_char(reply, classify(files, &folder, *name));
        buffer_add(reply, *name, strlen(*name) + 1);
    }
    return result;
}

static int ask(const struct target *target, const char *directory, struct request *request,
               struct buffer *reply, struct error *err)
{
    int result = files_open(target, directory, &request->files, err);
    if (result < 0)
        return result;
    result = worker_run_one(answer, request, target->host->timeout_usec, reply);
    files_close(&request->files);
    if (result < 0)
        error_record(err, result == -ETIME ? STATUS_CANNOT_MEASURE : STATUS_FAILED, 0, "%s: %s",
                     request->path, files_describe_error(result));
    return result;
}

int browse_resolve_folder(const struct target *target, const char *directory, const char *path,
                          char **resolved, struct error *err)
{
    AUTO_BUFFER struct buffer reply = {0};
    int result = ask(target, directory, &(struct request){.path = path}, &reply, err);
    if (result == 0)
        *resolved = buffer_take(&reply);
    return result;
}

int browse_list_folder(const struct target *target, const char *directory, const char *path,
                       struct folder_listing *listing, struct error *err)
{
    AUTO_BUFFER struct buffer reply = {0};
    struct request request = {.path = path, .wants_entries = true};
    int result = ask(target, directory, &request, &reply, err);
    for (size_t at = 0; result == 0 && at < reply.length; at += strlen(reply.data + at) + 1)
        VEC_PUSH(listing, {.name = xstrdup(reply.data + at + 1),
                           .is_link = reply.data[at] & ENTRY_LINK,
                           .is_folder = reply.data[at] & ENTRY_FOLDER});
    return result;
}

void folder_listing_free(struct folder_listing *listing)
{
    VEC_FOREACH (entry, listing)
        free(entry->name);
    VEC_FREE(listing);
}
