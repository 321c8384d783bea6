#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/text.h"
#include "evidence/calls/details.h"
#include "evidence/secrets.h"

enum {
    SOCKET_TYPE_BITS = 0xf
};

struct figure id_inside(const struct accounts *accounts, const struct id_map *map, uint32_t id)
{
    if (!accounts->is_mapped)
        return figure_of(id);
    VEC_FOREACH (range, map)
        if (id >= range->outside && id - range->outside < range->count)
            return figure_of(id_map_inside(map, id));
    return UNKNOWN_FIGURE;
}

static struct figure limit_of(const struct failure_caller *caller, int resource)
{
    return caller->limits[resource] > INT64_MAX ? UNLIMITED_FIGURE
                                                : figure_of(caller->limits[resource]);
}

static struct caller_facts describe_caller(const struct accounts *accounts,
                                           const struct failure_group *group)
{
    const struct failure_caller *caller = &group->caller;
    uint64_t page_bytes = sysconf(_SC_PAGESIZE);
    struct buffer groups = {0};
    for (size_t i = 0; i < MIN(caller->group_count, (uint32_t)CALLER_GROUPS_MAX); i++)
        buffer_join(&groups, ",",
                    short_text_of("%u", accounts_gid(accounts, caller->groups[i])).text);
    if (caller->group_count > CALLER_GROUPS_MAX)
        buffer_add_text(&groups, ",...");
    return (struct caller_facts){
        .pid = group->pid ? figure_of_pid(group->pid) : UNKNOWN_FIGURE,
        .comm = xstrdup(group->comm),
        .uid = id_inside(accounts, &accounts->uid_map, caller->uid),
        .gid = id_inside(accounts, &accounts->gid_map, caller->gid),
        .host_uid = figure_of(group->host_real_uid),
        .groups = groups.data,
        .capabilities = figure_of(caller->capabilities & INT64_MAX),
        .has_seccomp = figure_of(caller->has_seccomp),
        .has_no_new_privs = figure_of(caller->has_no_new_privs),
        .is_in_user_namespace = figure_of(caller->is_in_user_namespace),
        .open_files_limit = limit_of(caller, RLIMIT_NOFILE),
        .processes_limit = limit_of(caller, RLIMIT_NPROC),
        .file_size_limit_bytes = limit_of(caller, RLIMIT_FSIZE),
        .mapped_limit_bytes = limit_of(caller, RLIMIT_AS),
        .data_limit_bytes = limit_of(caller, RLIMIT_DATA),
        .locked_limit_bytes = limit_of(caller, RLIMIT_MEMLOCK),
        .mapped_bytes = figure_of(caller->mapped_pages * page_bytes),
        .data_bytes = figure_of(caller->data_pages * page_bytes),
        .locked_bytes = figure_of(caller->locked_pages * page_bytes),
        .mappings = figure_of(caller->mappings),
    };
}

static bool is_one_of(const struct chosen_group *chosen, const char *calls)
{
    return text_list_has(calls, " ", chosen->call);
}

static void describe_intent(struct chosen_group *chosen)
{
    const __u64 *arguments = chosen->group->request.arguments;
    struct failed_call *facts = &chosen->facts;
    if (chosen->plan.flags_slot) {
        int flags = (int)arguments[chosen->plan.flags_slot];
        facts->reads = figure_of((flags & O_ACCMODE) != O_WRONLY);
        facts->writes = figure_of((flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC));
        facts->creates = figure_of((flags & O_CREAT) != 0);
    } else if (is_one_of(chosen, "access faccessat faccessat2")) {
        facts->reads = figure_of((arguments[chosen->plan.slot + 1] & R_OK) != 0);
        facts->writes = figure_of((arguments[chosen->plan.slot + 1] & W_OK) != 0);
    } else if (chosen->plan.family == FAMILY_CREATE || chosen->plan.family == FAMILY_BIND) {
        facts->creates = figure_of(chosen->group->path != NULL);
    }
}

static const char *socket_request(int family, int type)
{
    if (family == AF_PACKET)
        return "AF_PACKET";
    if (family == AF_NETLINK)
        return "AF_NETLINK";
    if ((type & SOCKET_TYPE_BITS) == SOCK_RAW)
        return "SOCK_RAW";
    return family == AF_INET6 ? "AF_INET6" : family == AF_INET ? "AF_INET" : NULL;
}

/* Only numbers that mean something: a pointer would give away the layout of its memory. */
static void describe_request(struct chosen_group *chosen)
{
    const __u64 *arguments = chosen->group->request.arguments;
    struct failed_call *facts = &chosen->facts;
    int slot = is_one_of(chosen, "setuid setgid")                           ? 0
               : is_one_of(chosen, "setreuid setregid setresuid setresgid") ? 1
               : is_one_of(chosen, "chown lchown fchown fchownat")          ? chosen->plan.slot + 1
               : is_one_of(chosen, "setpriority")                           ? 2
                                                                            : -1;
    if (slot >= 0)
        facts->request = xasprintf("%d", (int)arguments[slot]);
    else if (chosen->plan.family == FAMILY_SOCKET)
        facts->request = copy_of(socket_request((int)arguments[0], (int)arguments[1]));
    else if (is_one_of(chosen, "mmap"))
        facts->request = copy_of(arguments[3] & MAP_HUGETLB  ? "MAP_HUGETLB"
                                 : arguments[3] & MAP_LOCKED ? "MAP_LOCKED"
                                 : arguments[2] & PROT_EXEC  ? "PROT_EXEC"
                                                             : NULL);
    slot = is_one_of(chosen, "mmap mlock mlock2 mprotect shmget ftruncate truncate") ? 1
           : is_one_of(chosen, "mremap")                                             ? 2
           : is_one_of(chosen, "fallocate")                                          ? 3
                                                                                     : -1;
    if (slot >= 0)
        facts->size_bytes = figure_of(MIN(arguments[slot], (__u64)INT64_MAX));
}

void failure_describe(const struct accounts *accounts, struct chosen_group *chosen)
{
    const struct failure_group *group = chosen->group;
    const char *error = strerrorname_np(group->key.error);
    chosen->first_nsec = group->count.first_nsec;
    chosen->last_nsec = group->count.last_nsec;
    chosen->facts = (struct failed_call){
        .call = xstrdup(chosen->call),
        .error = error ? xstrdup(error) : xasprintf("errno %u", group->key.error),
        .count = figure_of(group->count.failures),
        .successes = figure_of(group->count.successes),
        .has_many_names = figure_of(group->key.level != LEVEL_OBJECT),
        .is_from_seccomp = figure_of(group->caller.is_from_seccomp),
        /* A daemon's stderr is often /dev/null, whatever it has to say. */
        .was_reported =
            figure_of(group->was_reported || (group->was_silenced && group->has_tried_again)),
        .was_silenced = figure_of(group->was_silenced),
        .was_worked_around = figure_of(group->was_worked_around),
        .was_for_client = figure_of(group->was_for_client),
        .address = copy_of(group->address),
        .port = group->address && *group->address != '@' ? figure_of(group->port) : UNKNOWN_FIGURE,
        .caller = describe_caller(accounts, group),
        .place = {.path = mask_secrets_in_path(group->path)},
        .second_place = {.path = mask_secrets_in_path(group->second_path)},
    };
    describe_intent(chosen);
    describe_request(chosen);
}
