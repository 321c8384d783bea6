#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "kernel/inroot.h"
#include "runtime/discover.h"
#include "runtime/runtime.h"

#define STATE_FILE_MAX (16 * MIB)

enum {
    USER_FOLDER_ENTRIES_MAX = 2048,
    USER_TIMEOUTS_MAX = 5, /* for all of one user's files together */
};

void discovery_note_problem(struct discovery *discovery, int result, const char *path)
{
    if (result >= 0 || result == -ENOENT || result == -ENOTDIR)
        return;
    bool is_damage = result == -EBADMSG || result == -EFBIG || result == -ENXIO ||
                     result == -EISDIR || result == -ELOOP || result == -ENAMETOOLONG;
    struct error *problem = is_damage ? &discovery->found->damage : &discovery->found->problem;
    if (!problem->status)
        error_record(problem, STATUS_CANNOT_MEASURE, -result, "cannot read %s", path);
}

static struct user_allowance *allowance_of(const struct store *store)
{
    VEC_FOREACH (allowance, &store->discovery->allowances)
        if (allowance->uid == store->owner)
            return allowance;
    struct user_allowance *allowance = VEC_ADD(&store->discovery->allowances);
    *allowance = (struct user_allowance){store->owner,
                                         USER_TIMEOUTS_MAX * store->discovery->host->timeout_usec};
    return allowance;
}

bool store_is_spent(const struct store *store)
{
    return store->owner && allowance_of(store)->usec_left == 0;
}

static void note_problem(const struct store *store, int result, const char *path)
{
    struct discovery *discovery = store->discovery;
    if (!store->owner) {
        discovery_note_problem(discovery, result, path);
        return;
    }
    if (result == -ETIME)
        allowance_of(store)->usec_left = 0;
    /* No user may make the whole host's answer fail. */
    if (result < 0 && result != -ENOENT && result != -ENOTDIR && !discovery->found->damage.status)
        error_record(&discovery->found->damage, STATUS_CANNOT_MEASURE, -result, "cannot read %s",
                     path);
}

struct store store_of_host(struct discovery *discovery, uid_t owner)
{
    return (struct store){
        .discovery = discovery, .root_fd = discovery->host->root_fd, .owner = owner};
}

struct store store_of_process(struct discovery *discovery, const struct runtime_process *process)
{
    struct store store = store_of_host(discovery, process->uid);
    int fd =
        file_open(discovery->host->proc_fd, short_text_of("%d/root", process->pid).text, O_PATH);
    if (fd >= 0) {
        store.root_fd = fd;
        store.view = process->pid;
    }
    return store;
}

void store_close(struct store *store)
{
    if (store->discovery && store->root_fd != store->discovery->host->root_fd)
        close_fd(&store->root_fd);
}

struct request {
    const struct store *store;
    const char *path;
};

static int read_file(void *context, struct buffer *reply)
{
    const struct request *request = context;
    return inroot_read(request->store->root_fd, request->path, STATE_FILE_MAX, reply);
}

static int read_names(void *context, struct buffer *reply)
{
    const struct request *request = context;
    AUTO_CLOSEDIR DIR *directory = NULL;
    int result = inroot_open_directory(request->store->root_fd, request->path, &directory);
    size_t count = 0;
    for (struct dirent *entry; result == 0 && (entry = directory_next(directory));) {
        if (request->store->owner && ++count > USER_FOLDER_ENTRIES_MAX)
            return -EFBIG;
        reply_add_text(reply, entry->d_name);
    }
    return result;
}

static int read_identity(void *context, struct buffer *reply)
{
    const struct request *request = context;
    AUTO_CLOSE int fd = inroot_locate(request->store->root_fd, request->path, O_DIRECTORY);
    struct stat folder;
    if (fd < 0 || fstat(fd, &folder) < 0)
        return fd < 0 ? fd : negative_errno();
    buffer_printf(reply, "%u %ju %ju", request->store->owner, (uintmax_t)folder.st_dev,
                  (uintmax_t)folder.st_ino);
    return 0;
}

/* A user can put a FUSE mount that never answers anywhere in their own folders. */
static int read_in_worker(struct request *request, int (*read)(void *context, struct buffer *reply),
                          struct buffer *reply)
{
    const struct store *store = request->store;
    struct error *damage = &store->discovery->found->damage;
    uint64_t began = monotonic_usec();
    uint64_t subject = store->owner;
    for (const char *letter = request->path; *letter; letter++)
        subject = subject * 1000003 + (unsigned char)*letter;
    int result =
        worker_run_one_for(subject, read, request, store->discovery->host->timeout_usec, reply);
    uint64_t spent = monotonic_usec() - began;
    struct user_allowance *allowance = allowance_of(store);
    allowance->usec_left -= MIN(allowance->usec_left, spent);
    if (allowance->usec_left == 0 && !damage->status)
        error_record(damage, STATUS_CANNOT_MEASURE, 0,
                     "the state files of user %u took too long, and the rest were not read; "
                     "--timeout allows more",
                     store->owner);
    return result;
}

static bool fetch(const struct store *store, const char *path,
                  int (*read)(void *context, struct buffer *reply), struct buffer *reply)
{
    struct request request = {store, path};
    buffer_set_length(reply, 0);
    if (store_is_spent(store))
        return false;
    int result = store->owner ? read_in_worker(&request, read, reply) : read(&request, reply);
    note_problem(store, result, path);
    return result == 0;
}

void store_list(const struct store *store, const char *path, struct string_list *names)
{
    AUTO_BUFFER struct buffer reply = {0};
    struct reply_reader reader = {.reply = &reply};
    if (fetch(store, path, read_names, &reply))
        for (const char *name; (name = reply_take_text(&reader));)
            string_list_add(names, name);
}

bool store_read(const struct store *store, const char *path, struct buffer *contents)
{
    return fetch(store, path, read_file, contents);
}

bool store_first_visit(const struct store *store, const char *path)
{
    AUTO_BUFFER struct buffer identity = {0};
    if (!fetch(store, path, read_identity, &identity) ||
        string_list_contains(&store->discovery->visited, buffer_text(&identity)))
        return false;
    string_list_add(&store->discovery->visited, buffer_text(&identity));
    return true;
}

json_t *state_json_parse(const struct buffer *text)
{
    /* Limits are written as 2^64-1, which jansson's integers cannot hold. */
    return json_loadb(buffer_text(text), text->length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
                      NULL);
}

static json_t *parse_members(const struct buffer *text, const struct json_member *members)
{
    AUTO_BUFFER struct buffer selected = {0};
    if (!members)
        return state_json_parse(text);
    return json_select(buffer_text(text), members, &selected) ? state_json_parse(&selected) : NULL;
}

json_t *store_read_wanted_json(const struct store *store, const char *path,
                               const struct json_member *members, const char *id)
{
    const char *wanted = store->discovery->wanted;
    AUTO_BUFFER struct buffer text = {0};
    /* A second try gets past a file that was being written. */
    for (int try = 0; try < 2; try++) {
        if (!store_read(store, path, &text))
            return NULL;
        if (id && wanted && !strstr(id, wanted) && !strstr(buffer_text(&text), wanted))
            return NULL;
        json_t *json = parse_members(&text, members);
        if (json)
            return json;
    }
    note_problem(store, -EBADMSG, path);
    return NULL;
}

json_t *store_read_json(const struct store *store, const char *path,
                        const struct json_member *members)
{
    return store_read_wanted_json(store, path, members, NULL);
}

pid_t store_read_pid(const struct store *store, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    struct figure pid = store_read(store, path, &text) ? figure_parse(text.data) : UNKNOWN_FIGURE;
    return figure_is_known(pid) && pid.value <= INT32_MAX ? (pid_t)pid.value : 0;
}

char *store_home(const struct store *store)
{
    AUTO_BUFFER struct buffer text = {0};
    if (inroot_read(store->discovery->host->root_fd, "/etc/passwd", STATE_FILE_MAX, &text) < 0)
        return NULL;
    char *cursor = text.data;
    for (char *line; cursor && (line = text_next_line(&cursor));) {
        const char *fields[6];
        for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
            fields[i] = strsep(&line, ":");
        uint64_t uid;
        if (fields[5] && parse_u64(fields[2], &uid) == 0 && uid == store->owner)
            return xstrdup(fields[5]);
    }
    return NULL;
}

bool store_knows(const struct store *store, const char *id)
{
    VEC_FOREACH (container, store->discovery->found)
        if (container->owner_uid == store->owner && text_equal(container->id, id))
            return true;
    return false;
}

void store_watch_name(const struct store *store, struct container *container, const char *folder)
{
    string_replace(&container->name_folder, store->owner ? NULL : folder);
    container->name_folder_view = store->view;
}

uint64_t container_record_changed_usec(const struct host *host, const struct container *container)
{
    if (!container->name_folder)
        return 0;
    pid_t view = container->name_folder_view;
    AUTO_CLOSE int root_fd =
        view ? file_open(host->proc_fd, short_text_of("%d/root", view).text, O_PATH) : -1;
    AUTO_CLOSE int fd =
        inroot_locate(root_fd >= 0 ? root_fd : host->root_fd, container->name_folder, O_DIRECTORY);
    struct stat folder;
    if (fd < 0 || fstat(fd, &folder) < 0)
        return 0;
    return folder.st_ctim.tv_sec * USEC_PER_SEC + folder.st_ctim.tv_nsec / NSEC_PER_USEC;
}

void store_add(const struct store *store, struct container *container)
{
    container->owner_uid = store->owner;
    VEC_PUSH(store->discovery->found, *container);
    *container = (struct container){0};
}

const char *json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : NULL;
}

char *json_copy_text(const json_t *object, const char *key)
{
    const char *text = json_text(object, key);
    return text ? xstrdup(text) : NULL;
}

struct figure json_figure(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    double number = json_number_value(member);
    if (json_is_boolean(member))
        return figure_of(json_is_true(member));
    return json_is_number(member) && number >= 0 && number < 0x1p63 ? figure_of((uint64_t)number)
                                                                    : UNKNOWN_FIGURE;
}

pid_t json_pid(const json_t *object, const char *key)
{
    uint64_t number = json_figure(object, key).value;
    return number <= INT32_MAX ? (pid_t)number : 0;
}
