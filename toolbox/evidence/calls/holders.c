/* What lies outside the failing process: sysctls, and whoever has what it asked for. */
#include <sys/sysmacros.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"
#include "collect/net/counters.h"
#include "collect/net/owners.h"
#include "collect/net/sockets.h"
#include "container/targets.h"
#include "evidence/calls/details.h"

/* A search of the host's processes ends after this much CPU time, and its count stays unknown. */
#define SEARCH_USEC (150 * USEC_PER_MSEC)
#define WATCH_LIST_MAX (64 * MIB)

struct search {
    struct gathering *gathering;
    const struct host *host;
    uint64_t deadline_usec;
    bool has_containers;
    struct target_list containers;
};

static uint64_t cpu_time_usec(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * USEC_PER_SEC + used.tv_nsec / NSEC_PER_USEC;
}

static void read_sysctl(const struct search *search, const char *name, struct failed_call *facts)
{
    AUTO_FREE char *path = xasprintf("sys/%s", name);
    AUTO_BUFFER struct buffer text = {0};
    for (char *dot = path; (dot = strchr(dot, '.'));)
        *dot = '/';
    const char *of_network = text_after(path, "sys/net/");
    int result = of_network
                     ? target_read_net_sysctl(search->gathering->target, of_network, &text, NULL)
                     : file_read_record(search->host->proc_fd, path, &text);
    facts->sysctl = xstrdup(name);
    facts->sysctl_value = result == 0 ? figure_parse(buffer_text(&text)) : UNKNOWN_FIGURE;
    facts->sysctl_value.value = MIN(facts->sysctl_value.value, (uint64_t)INT64_MAX);
}

static const struct process *member_with(const struct search *search, pid_t host_pid)
{
    return process_find(gathering_processes(search->gathering, &(const char *){NULL}), host_pid);
}

static void name_holder(struct search *search, pid_t host_pid, struct holder_facts *holder)
{
    struct proc_stat stat;
    struct proc_status status;
    AUTO_CLOSE int pid_fd = proc_open(search->host->proc_fd, host_pid);
    if (pid_fd < 0 || proc_stat_read(pid_fd, &stat) < 0 || proc_status_read(pid_fd, &status) < 0)
        return;
    const struct process *member = member_with(search, host_pid);
    if (!member && !search->has_containers) {
        targets_open_all(search->host, LISTED_LIVE, &search->containers, NULL);
        search->has_containers = true;
    }
    const struct target *owner = member ? NULL : owner_of_process(&search->containers, pid_fd);
    holder->comm = xstrdup(stat.comm);
    holder->is_member = figure_of(member != NULL);
    holder->container = owner ? xstrdup(owner->container.name) : NULL;
    holder->pid = figure_of_pid(member  ? member->pid
                                : owner ? target_pid_of(owner, &status)
                                        : host_pid);
}

typedef uint64_t counter(int pid_fd, uint64_t deadline_usec);

static uint64_t count_threads(int pid_fd, uint64_t deadline_usec)
{
    (void)deadline_usec;
    struct proc_stat stat;
    return proc_stat_read(pid_fd, &stat) == 0 ? (uint64_t)stat.threads : 0;
}

static uint64_t count_lines(int pid_fd, const char *fd_name, const char *start)
{
    AUTO_BUFFER struct buffer text = {0};
    uint64_t count = 0;
    file_read(pid_fd, short_text_of("fdinfo/%.20s", fd_name).text, WATCH_LIST_MAX, &text);
    for (const char *at = buffer_text(&text); (at = strstr(at, start)); at++)
        count++;
    return count;
}

static uint64_t count_inotify(int pid_fd, uint64_t deadline_usec, bool counts_watches)
{
    AUTO_CLOSEDIR DIR *descriptors = NULL;
    AUTO_BUFFER struct buffer name = {0};
    uint64_t count = 0;
    if (directory_open(pid_fd, "fd", &descriptors) < 0)
        return 0;
    for (struct dirent *entry;
         cpu_time_usec() < deadline_usec && (entry = directory_next(descriptors));)
        if (file_read_link(dirfd(descriptors), entry->d_name, &name) == 0 &&
            text_equal(name.data, "anon_inode:inotify"))
            count += counts_watches ? count_lines(pid_fd, entry->d_name, "\ninotify wd:") : 1;
    return count;
}

static uint64_t count_instances(int pid_fd, uint64_t deadline_usec)
{
    return count_inotify(pid_fd, deadline_usec, false);
}

static uint64_t count_watches(int pid_fd, uint64_t deadline_usec)
{
    return count_inotify(pid_fd, deadline_usec, true);
}

static void count_for_uid(struct search *search, counter *count_in, struct failed_call *facts)
{
    AUTO(pid_list_free) struct pid_list pids = {0};
    uint64_t total = 0, here = 0, most = 0;
    pid_t greediest = 0;
    if (proc_list_programs(search->host->proc_fd, &pids) < 0)
        return;
    VEC_FOREACH (pid, &pids) {
        struct proc_status status;
        AUTO_CLOSE int pid_fd = proc_open(search->host->proc_fd, *pid);
        if (pid_fd < 0 || proc_status_read(pid_fd, &status) < 0 ||
            status.uid != facts->caller.host_uid.value)
            continue;
        uint64_t count = count_in(pid_fd, search->deadline_usec);
        if (cpu_time_usec() >= search->deadline_usec)
            return;
        total += count;
        here += member_with(search, *pid) ? count : 0;
        if (count > most) {
            most = count;
            greediest = *pid;
        }
    }
    facts->used_by_uid = figure_of(total);
    facts->used_here = figure_of(here);
    if (greediest) {
        facts->holder.count = figure_of(most);
        name_holder(search, greediest, &facts->holder);
    }
}

/* A user namespace can have a lower limit of its own. */
static void read_inotify(struct search *search, const char *what, uint64_t own_limit,
                         counter *count_in, struct failed_call *facts)
{
    AUTO_FREE char *name = xasprintf("fs.inotify.max_user_%s", what);
    read_sysctl(search, name, facts);
    if (own_limit > 0 && own_limit < facts->sysctl_value.value) {
        free(facts->sysctl);
        facts->sysctl = xasprintf("user.max_inotify_%s", what);
        facts->sysctl_value = figure_of(own_limit);
    }
    count_for_uid(search, count_in, facts);
}

/* A line of /proc/locks is "1: FLOCK ADVISORY WRITE 812 fe:00:1234 0 EOF"; a waiter's has "->". */
static void find_lock_holder(struct search *search, struct chosen_group *chosen)
{
    const struct failure_caller *caller = &chosen->group->caller;
    dev_t device = trace_disk_number(caller->device);
    struct short_text file =
        short_text_of("%02x:%02x:%llu", major(device), minor(device), caller->inode);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(search->host->proc_fd, "locks", PID_FILE_MAX, &text) < 0)
        return;
    pid_t holder = 0;
    for (char *cursor = text.data, *line; cursor && (line = text_next_line(&cursor));) {
        const char *words[6];
        pid_t pid;
        for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
            words[i] = text_next_word(&line) ?: "";
        if (text_equal(words[5], file.text) && parse_pid(words[4], &pid) == 0 &&
            text_equal(words[1], "FLOCK") == (chosen->plan.family == FAMILY_FLOCK) &&
            pid != chosen->group->host_pid && (!holder || text_equal(words[3], "WRITE")))
            holder = pid;
    }
    if (holder)
        name_holder(search, holder, &chosen->facts.holder);
}

static bool is_wildcard(const char *address)
{
    return text_equal(address, "0.0.0.0") || text_equal(address, "::");
}

static bool is_in_the_way(const struct socket_entry *entry, const char *path, const void *context)
{
    const struct failure_group *group = context;
    if (SOCKET_BIT(entry->kind) & UNIX_SOCKETS)
        return text_equal(path, group->path ?: group->address);
    return entry->local.port == group->port &&
           (is_wildcard(group->address) ||
            is_wildcard(address_format(&entry->local.address).text) ||
            text_equal(address_format(&entry->local.address).text, group->address));
}

static int strength_of(const struct socket_entry *entry)
{
    return (entry->state == SOCKET_LISTEN) + (entry->inode != 0);
}

static void find_socket_holder(struct search *search, struct chosen_group *chosen)
{
    const struct target *target = search->gathering->target;
    struct holder_facts *holder = &chosen->facts.holder;
    AUTO(socket_table_free) struct socket_table table = {0};
    struct socket_query query = {.kinds = figure_is_known(chosen->facts.port)
                                              ? SOCKET_BIT(SOCKET_TCP) | SOCKET_BIT(SOCKET_UDP)
                                              : UNIX_SOCKETS,
                                 .states = ALL_SOCKET_STATES,
                                 .accept = is_in_the_way,
                                 .context = chosen->group};
    if (target_read_sockets(target, &query, &table, NULL) < 0)
        return;
    const struct socket_entry *best = NULL;
    holder->count = figure_of(table.count);
    VEC_FOREACH (entry, &table)
        if (!best || strength_of(entry) > strength_of(best))
            best = entry;
    if (!best)
        return;
    holder->state = xstrdup(socket_state_name(best->state));
    AUTO(network_sharing_close) struct network_sharing sharing = {0};
    AUTO(socket_owners_free) struct socket_owners owners = {0};
    const struct socket_hold *holds;
    size_t count;
    if (best->inode && network_sharing_find(target, &sharing, NULL) == 0 &&
        socket_owners_find(target, &sharing, &table, &owners, NULL) == 0 &&
        (count = socket_owners_of(&owners, best, &holds)) > 0)
        name_holder(search, owners.items[holds[count - 1].process].host_pid, holder);
}

static void find_holder(struct search *search, struct chosen_group *chosen)
{
    const struct failure_group *group = chosen->group;
    struct failed_call *facts = &chosen->facts;
    enum call_family family = chosen->plan.family;
    int error = group->key.error;
    if (error == EMFILE && text_after(chosen->call, "inotify_init"))
        read_inotify(search, "instances", group->caller.inotify_instances_max, count_instances,
                     facts);
    else if (error == ENOSPC && text_equal(chosen->call, "inotify_add_watch"))
        read_inotify(search, "watches", group->caller.inotify_watches_max, count_watches, facts);
    else if (error == ENFILE)
        read_sysctl(search, "fs.file-max", facts);
    else if (error == ENOMEM)
        read_sysctl(search, "vm.max_map_count", facts);
    else if (error == EAGAIN && text_equal(chosen->call, "io_setup"))
        read_sysctl(search, "fs.aio-max-nr", facts);
    else if (error == EAGAIN && (family == FAMILY_FORK || family == FAMILY_EXEC))
        count_for_uid(search, count_threads, facts);
    else if (error == EAGAIN && (family == FAMILY_FLOCK || family == FAMILY_FCNTL))
        find_lock_holder(search, chosen);
    else if (error == EACCES && family == FAMILY_BIND && group->port)
        read_sysctl(search, "net.ipv4.ip_unprivileged_port_start", facts);
    else if (error == EADDRINUSE && family == FAMILY_BIND && !group->was_worked_around)
        find_socket_holder(search, chosen);
}

void failures_find_holders(struct gathering *gathering, struct chosen_groups *groups)
{
    struct search search = {.gathering = gathering,
                            .host = gathering->target->host,
                            .deadline_usec = cpu_time_usec() + SEARCH_USEC};
    VEC_FOREACH (chosen, groups)
        if (cpu_time_usec() < search.deadline_usec || chosen->rank == 0)
            find_holder(&search, chosen);
    target_list_close(&search.containers);
}
