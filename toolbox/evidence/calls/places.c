/* Follows a path one name at a time, as the kernel did, and notes what it meets. */
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/worker.h"
#include "collect/files/program.h"
#include "evidence/calls/details.h"
#include "kernel/inroot.h"

enum {
    STEPS_MAX = 48,
    LINKS_MAX = 16,
    ENTRIES_MAX = 256,
    SIMILAR_LENGTH_MIN = 3,
};

struct search {
    struct gathering *gathering;
    const struct accounts *accounts;
    const struct process_list *processes;
    struct chosen_groups groups; /* borrowed */
};

struct walk {
    const struct accounts *accounts;
    const struct failure_group *group;
    int pid_fd, root_fd;
    struct path_facts *place;
    struct buffer at; /* the directory so far; empty for the root */
    char *rest;
    size_t bytes_after_link; /* of `rest`, that did not come from the last link's target */
};

static bool is_callers_group(const struct failure_caller *caller, gid_t gid)
{
    for (size_t i = 0; i < MIN(caller->group_count, (uint32_t)CALLER_GROUPS_MAX); i++)
        if (caller->groups[i] == gid)
            return true;
    return caller->gid == gid;
}

static int read_status(int fd, struct statx *status)
{
    return fd < 0 ? fd
           : statx(fd, "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, status) < 0
               ? negative_errno()
               : 0;
}

static void add_step(struct walk *walk, const char *path, int fd, const struct statx *status)
{
    const struct failure_caller *caller = &walk->group->caller;
    bool is_member = is_callers_group(caller, status->stx_gid);
    /* fgetxattr() refuses an O_PATH descriptor. */
    struct short_text own = short_text_of("/proc/self/fd/%d", fd);
    VEC_PUSH(&walk->place->steps,
             {.path = xstrdup(path),
              .mode = figure_of(status->stx_mode),
              .uid = id_inside(walk->accounts, &walk->accounts->uid_map, status->stx_uid),
              .gid = id_inside(walk->accounts, &walk->accounts->gid_map, status->stx_gid),
              .host_uid = figure_of(status->stx_uid),
              .size_bytes = figure_of(status->stx_size),
              .is_callers_group = is_member || caller->group_count <= CALLER_GROUPS_MAX
                                      ? figure_of(is_member)
                                      : UNKNOWN_FIGURE,
              .has_acl = figure_of(getxattr(own.text, "system.posix_acl_access", NULL, 0) > 0),
              .is_immutable = figure_of(
                  (status->stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0)});
}

static int enter(struct walk *walk)
{
    struct statx status = {0};
    const char *path = walk->at.length ? walk->at.data : "/";
    AUTO_CLOSE int fd = inroot_locate(walk->root_fd, path, 0);
    int result = read_status(fd, &status);
    if (result == 0)
        add_step(walk, path, fd, &status);
    return result;
}

static int leave(struct walk *walk, size_t length)
{
    const struct path_facts *place = walk->place;
    buffer_set_length(&walk->at, length);
    bool is_there =
        text_equal(place->steps.items[place->steps.count - 1].path, length ? walk->at.data : "/");
    return is_there ? 0 : enter(walk);
}

static int follow_link(struct walk *walk, int fd, size_t directory_length, const char *rest)
{
    AUTO_BUFFER struct buffer target = {0};
    int result = file_read_link(fd, "", &target);
    if (result < 0)
        return result;
    string_replace(&walk->place->link, walk->at.data);
    string_replace(&walk->place->link_target, buffer_text(&target));
    walk->bytes_after_link = strlen(rest);
    AUTO_FREE char *old = walk->rest;
    walk->rest = xasprintf("%s%s", buffer_text(&target), rest);
    return leave(walk, *buffer_text(&target) == '/' ? 0 : directory_length);
}

/* /dev/stdout leads here. The container's /proc has no "self" for us, so the host's is asked. */
static int enter_own_descriptor(struct walk *walk, const char *rest)
{
    const char *number = text_after(rest, "/fd/");
    struct statx status = {0};
    if (!number || !text_is_number(number))
        return -ENOTSUP;
    AUTO_CLOSE int fd = file_open(walk->pid_fd, rest + 1, O_PATH);
    int result = read_status(fd, &status);
    if (result == 0)
        add_step(walk, walk->place->path, fd, &status);
    return result;
}

static int walk_names(struct walk *walk)
{
    struct path_facts *place = walk->place;
    int result = enter(walk), links = 0;
    for (const char *name = walk->rest; result == 0 && *(name += strspn(name, "/"));) {
        size_t length = strcspn(name, "/"), before = walk->at.length;
        const char *rest = name + length;
        if (place->steps.count >= STEPS_MAX)
            return -ENAMETOOLONG;
        if (length <= 2 && strspn(name, ".") == length) {
            const char *slash = length == 2 ? strrchr(buffer_text(&walk->at), '/') : NULL;
            result = slash ? leave(walk, (size_t)(slash - walk->at.data)) : 0;
            name = rest;
            continue;
        }
        buffer_printf(&walk->at, "/%.*s", (int)length, name);
        if (text_equal(walk->at.data, "/proc/self"))
            return enter_own_descriptor(walk, rest);
        struct statx status = {0};
        AUTO_CLOSE int fd = inroot_locate(walk->root_fd, walk->at.data, O_NOFOLLOW);
        result = read_status(fd, &status);
        if (result == -ENOENT || result == -ENOTDIR) {
            place->missing = xstrdup(walk->at.data);
            place->lacks_directory = figure_of(rest[strspn(rest, "/")] != '\0');
            if (strlen(rest) < walk->bytes_after_link)
                string_replace(&place->link, NULL);
            return 0;
        }
        if (result == 0 && S_ISLNK(status.stx_mode)) {
            result = ++links > LINKS_MAX ? -ELOOP : follow_link(walk, fd, before, rest);
            name = walk->rest;
        } else if (result == 0) {
            add_step(walk, walk->at.data, fd, &status);
            name = rest;
        }
    }
    return result;
}

/* Every very short name is near every other. */
static bool is_similar(const char *wanted, const char *name)
{
    return strcasecmp(wanted, name) == 0 ||
           (strlen(wanted) >= SIMILAR_LENGTH_MIN && text_is_near(wanted, name));
}

static void read_entries(int fd, struct path_facts *place)
{
    AUTO_CLOSEDIR DIR *directory = NULL;
    if (directory_open(fd, ".", &directory) < 0)
        return;
    const char *wanted = place->missing ? basename(place->missing) : NULL;
    place->entries = figure_of(0);
    for (struct dirent *entry;
         place->entries.value < ENTRIES_MAX && (entry = directory_next(directory));) {
        place->entries.value++;
        if (wanted && !place->similar_name && is_similar(wanted, entry->d_name))
            place->similar_name = xstrdup(entry->d_name);
    }
}

static void read_mount(const struct walk *walk, const char *path)
{
    struct path_facts *place = walk->place;
    AUTO(mount_table_free) struct mount_table mounts = {0};
    const struct mount *found = NULL;
    mount_table_read(walk->pid_fd, "mountinfo", &mounts);
    /* A mount hides those that came before it at its point, or beneath it. */
    VEC_FOREACH (mount, &mounts)
        if (path_is_within(path, mount->point) &&
            (!found || !text_equal(mount->point, "/") || text_equal(found->point, "/")))
            found = mount;
    if (found) {
        place->mount_point = xstrdup(found->point);
        place->mount_type = xstrdup(found->type);
        place->mount_options = xstrdup(found->options);
        place->filesystem_is_read_only =
            figure_of(text_list_has(found->filesystem_options, ",", "ro"));
    }
    struct statvfs space;
    AUTO_CLOSE int fd = inroot_locate(walk->root_fd, path, 0);
    if (fd >= 0 && fstatvfs(fd, &space) == 0) {
        place->size_bytes = figure_of((uint64_t)space.f_blocks * space.f_frsize);
        place->available_bytes = figure_of((uint64_t)space.f_bavail * space.f_frsize);
        place->inodes = figure_of(space.f_files);
        place->inodes_available = figure_of(space.f_favail);
    }
    if (fd >= 0)
        read_entries(fd, place);
}

static void find_place(struct walk walk, struct path_facts *place)
{
    if (!place->path)
        return;
    walk.place = place;
    walk.rest = xstrdup(place->path);
    int result = walk_names(&walk);
    if (result < 0)
        place->unread = xstrdup(strerror(-result));
    if (!place->missing || !place->link) {
        string_replace(&place->link, NULL);
        string_replace(&place->link_target, NULL);
    }
    if (place->steps.count > 0)
        read_mount(&walk, place->steps.items[place->steps.count - 1].path);
    buffer_free(&walk.at);
    free(walk.rest);
}

/* The caller may have a root of its own. If it is gone, the first process stands in for it. */
static int open_caller(const struct search *search, const struct failure_group *group)
{
    const struct target *target = search->gathering->target;
    VEC_FOREACH (process, search->processes) {
        if (process->host_pid != group->host_pid)
            continue;
        AUTO_CLOSE int pid_fd = process_reopen(target->host->proc_fd, process);
        int thread_fd = pid_fd < 0 ? pid_fd : process_open_live_thread(pid_fd, process);
        if (thread_fd >= 0)
            return thread_fd;
    }
    return proc_open_live_thread(target->pid_fd);
}

static int run(void *context, size_t job, struct buffer *reply)
{
    const struct search *search = context;
    struct chosen_group *chosen = &search->groups.items[job];
    struct failed_call *facts = &chosen->facts;
    if (facts->place.path) {
        AUTO_CLOSE int pid_fd = open_caller(search, chosen->group);
        AUTO_CLOSE int root_fd = pid_fd < 0 ? pid_fd : file_open(pid_fd, "root", O_PATH);
        if (root_fd < 0)
            return root_fd;
        struct walk walk = {.accounts = search->accounts,
                            .group = chosen->group,
                            .pid_fd = pid_fd,
                            .root_fd = root_fd};
        find_place(walk, &facts->place);
        find_place(walk, &facts->second_place);
        struct launch launch = {.root_fd = root_fd,
                                .had_format_error = chosen->group->key.error == ENOEXEC};
        AUTO(program_fault_free) struct program_fault fault = {0};
        if (chosen->plan.family == FAMILY_EXEC &&
            program_find_fault(&launch, facts->place.path, &fault) == 0)
            facts->program_fault = copy_of(fault.sentence.data);
    }
    fields_add_to_reply(reply, failed_call_fields(), facts);
    return 0;
}

static void collect(void *context, size_t job, int result, const struct buffer *reply)
{
    const struct search *search = context;
    struct chosen_group *chosen = &search->groups.items[job];
    struct reply_reader reader = {.reply = reply};
    struct failed_call found = {0};
    if (result == 0)
        fields_take_from_reply(&reader, failed_call_fields(), &found);
    if (result == 0 && !reader.has_failed && found.call) {
        fields_free(failed_call_fields(), &chosen->facts);
        chosen->facts = found;
        chosen->call = found.call;
        return;
    }
    fields_free(failed_call_fields(), &found);
    if (chosen->facts.place.path)
        chosen->facts.place.unread =
            xstrdup(result == -ETIME ? "its filesystem does not answer" : strerror(-result ?: EIO));
}

void failures_find_places(struct gathering *gathering, const struct accounts *accounts,
                          struct chosen_groups *groups)
{
    bool has_paths = false;
    VEC_FOREACH (chosen, groups)
        has_paths |= chosen->facts.place.path != NULL;
    if (!has_paths)
        return;
    struct search search = {gathering, accounts,
                            gathering_processes(gathering, &(const char *){NULL}), *groups};
    int result = worker_run_batch(&(struct worker_batch){
        .job_count = groups->count,
        .timeout_usec = gathering->target->host->timeout_usec,
        .context = &search,
        .run = run,
        .collect = collect,
    });
    for (size_t job = 0; result < 0 && job < groups->count; job++)
        collect(&search, job, result, NULL);
}
