#include "collect/files/browse.h"

#include "base/alloc.h"
#include "base/worker.h"
#include "collect/files/files.h"

struct request {
    struct files files;
    const char *path;
    bool wants_entries;
};

static struct folder_entry classify(struct files *files, const struct file_node *folder,
                                    const char *name)
{
    AUTO_NODE struct file_node node = {0};
    AUTO_NODE struct file_node destination = {0};
    if (files_child(files, folder, name, &node) < 0)
        return (struct folder_entry){0};
    if (!S_ISLNK(node.status.st_mode))
        return (struct folder_entry){.is_folder = S_ISDIR(node.status.st_mode)};
    /* One link into a mount that hangs must not cost the whole listing. */
    unsigned flags = folder->storage == STORAGE_REMOTE ? 0 : LOCATE_NOT_REMOTE;
    bool is_folder = files_locate(files, node.path, flags, &destination) == 0 &&
                     S_ISDIR(destination.status.st_mode);
    return (struct folder_entry){.is_link = true, .is_folder = is_folder};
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
        struct folder_entry entry = classify(files, &folder, *name);
        REPLY_ADD(reply, &entry);
        reply_add_text(reply, *name);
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
        error_record(err,
                     result == -ETIME || result == -EUSERS ? STATUS_CANNOT_MEASURE : STATUS_FAILED,
                     0, "%s: %s", request->path, files_describe_error(result));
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
    struct reply_reader reader = {.reply = &reply};
    for (struct folder_entry entry; result == 0 && REPLY_TAKE(&reader, &entry) &&
                                    (entry.name = copy_of(reply_take_text(&reader)));)
        VEC_PUSH(listing, entry);
    return result;
}

void folder_listing_free(struct folder_listing *listing)
{
    VEC_FOREACH (entry, listing)
        free(entry->name);
    VEC_FREE(listing);
}
