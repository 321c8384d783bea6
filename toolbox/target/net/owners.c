#include "target/net/owners.h"

#include "base/alloc.h"
#include "base/text.h"
#include "target/members.h"

struct search {
    const struct target *target;
    const struct network_sharing *sharing;
    const struct socket_table *table;
    struct socket_owners *owners;
    struct pid_list visited;
    struct socket_hold_reader reader;
};

static int describe_owner(const struct search *search, int pid_fd, const struct target *container,
                          struct socket_owner *owner)
{
    struct proc_stat stat;
    struct proc_status status;
    int result = proc_stat_read(pid_fd, &stat) ?: proc_status_read(pid_fd, &status);
    if (result < 0)
        return result;
    *owner = (struct socket_owner){.host_pid = stat.pid, .is_member = container == search->target};
    memcpy(owner->comm, stat.comm, sizeof(owner->comm));
    if (!container && search->sharing)
        container = owner_of_process(&search->sharing->all, pid_fd);
    owner->pid = (container ? target_pid_of(container, &status) : 0) ?: stat.pid;
    if (container && container->kind != TARGET_SELF && container->kind != TARGET_PROCESS)
        owner->container = container->container.name;
    return 0;
}

static int read_process(struct search *search, pid_t pid, const struct target *container)
{
    struct socket_owners *owners = search->owners;
    AUTO_CLOSE int pid_fd = proc_open(search->target->host->proc_fd, pid);
    AUTO_CLOSE int thread_fd = pid_fd < 0 ? pid_fd : proc_open_live_thread(pid_fd);
    if (thread_fd < 0)
        return thread_fd;

    size_t before = owners->holds.count;
    int result = socket_holds_read(&search->reader, thread_fd, owners->count, &owners->holds);
    if (owners->holds.count == before)
        return result;
    struct socket_owner owner;
    result = result ?: describe_owner(search, pid_fd, container, &owner);
    if (result < 0)
        owners->holds.count = before;
    else
        VEC_PUSH(owners, owner);
    return result;
}

/* The one place that reads descriptors. `container` is NULL where it is not known yet. */
static void read_processes(struct search *search, const struct pid_list *pids,
                           const struct target *container)
{
    VEC_FOREACH (pid, pids) {
        if (*pid == getpid() || pid_list_contains(&search->visited, *pid))
            continue;
        int result = read_process(search, *pid, container);
        if (result < 0 && !errno_is_gone(result)) {
            search->owners->unreadable_processes++;
            search->owners->unreadable_reason = result;
        }
    }
    VEC_FOREACH (pid, pids)
        VEC_PUSH(&search->visited, *pid);
    pid_list_normalize(&search->visited);
}

static int read_members(struct search *search, const struct target *container, struct error *err)
{
    AUTO(pid_list_free) struct pid_list members = {0};
    int result = members_list(container, &members, err);
    if (result == 0)
        read_processes(search, &members, container);
    return result;
}

static int compare_holds(const void *a, const void *b, void *context)
{
    const struct socket_owner *owners = context;
    const struct socket_hold *first = a, *second = b;
    return COMPARE(first->inode, second->inode)
               ?: COMPARE(owners[second->process].host_pid, owners[first->process].host_pid)
                      ?: COMPARE(second->fd, first->fd);
}

/* Inodes come in runs, which the multiplication scatters. */
static uint32_t *slot_of(const struct socket_owners *owners, uint32_t inode)
{
    size_t mask = owners->slot_count - 1;
    size_t at = (inode * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;
    while (owners->slots[at] && owners->holds.items[owners->slots[at] - 1].inode != inode)
        at = (at + 1) & mask;
    return &owners->slots[at];
}

static bool is_unclaimed(const struct socket_owners *owners, const struct socket_entry *entry)
{
    const struct socket_hold *first;
    /* The kernel's own netlink sockets have inodes too. */
    bool is_kernels = entry->kind == SOCKET_NETLINK && entry->local.port == 0;
    return entry->inode && !is_kernels && socket_owners_of(owners, entry, &first) == 0;
}

static void index_holds(struct search *search)
{
    struct socket_owners *owners = search->owners;
    if (owners->holds.count > 1)
        qsort_r(owners->holds.items, owners->holds.count, sizeof(struct socket_hold), compare_holds,
                owners->items);
    free(owners->slots);
    owners->slot_count = 1;
    while (owners->slot_count <= 2 * owners->holds.count)
        owners->slot_count *= 2;
    owners->slots = xcalloc(owners->slot_count, sizeof(*owners->slots));
    for (size_t i = owners->holds.count; i > 0; i--)
        *slot_of(owners, owners->holds.items[i - 1].inode) = i;

    owners->unclaimed_sockets = 0;
    VEC_FOREACH (entry, search->table)
        owners->unclaimed_sockets += is_unclaimed(owners, entry);
}

/* Docker opens its name server's sockets in the container's namespace, and holds them outside. */
static bool has_docker_resolver(const struct search *search)
{
    static const struct ip_address resolver = {AF_INET, {127, 0, 0, 11}};
    VEC_FOREACH (entry, search->table)
        if (memcmp(&entry->local.address, &resolver, sizeof(resolver)) == 0 &&
            is_unclaimed(search->owners, entry))
            return true;
    return false;
}

static bool is_dockerd(const struct host *host, pid_t pid)
{
    struct proc_stat stat;
    AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, pid);
    return pid_fd >= 0 && proc_stat_read(pid_fd, &stat) == 0 && text_equal(stat.comm, "dockerd");
}

/* No list of a namespace's processes exists, so this asks each of the host's which one it is in. */
static int read_outsiders(struct search *search, struct error *err)
{
    const struct host *host = search->target->host;
    AUTO(pid_list_free) struct pid_list all = {0};
    AUTO(pid_list_free) struct pid_list chosen = {0};
    int result = proc_list_pids(host->proc_fd, &all);
    if (result < 0)
        return error_system(err, result, "cannot list /proc");
    bool wants_dockerd = has_docker_resolver(search);
    VEC_FOREACH (pid, &all) {
        uint64_t id;
        if ((proc_peek_namespace(host->proc_fd, *pid, "net", &id) == 0 &&
             id == search->sharing->namespace_id) ||
            (wants_dockerd && is_dockerd(host, *pid)))
            VEC_PUSH(&chosen, *pid);
    }
    read_processes(search, &chosen, NULL);
    index_holds(search);
    return 0;
}

int socket_owners_find(const struct target *target, const struct network_sharing *sharing,
                       const struct socket_table *table, struct socket_owners *owners,
                       struct error *err)
{
    *owners = (struct socket_owners){0};
    if (table->count == 0)
        return 0;
    struct search search = {target, sharing, table,
                            owners, {0},     {.proc_fd = target->host->proc_fd}};
    /* With no target, the members would be every process in sight, in whichever namespace. */
    bool is_everyone = sharing && target->kind == TARGET_SELF;
    int result = is_everyone ? 0 : read_members(&search, target, err);
    /* A neighbour that has just exited holds nothing. */
    for (size_t i = 0; sharing && !is_everyone && i < sharing->containers.count; i++)
        read_members(&search, sharing->containers.items[i], NULL);
    index_holds(&search);
    if (result == 0 && sharing && (sharing->is_hosts || owners->unclaimed_sockets > 0))
        result = read_outsiders(&search, err);
    pid_list_free(&search.visited);
    socket_hold_reader_close(&search.reader);
    return result;
}

void socket_owners_free(struct socket_owners *owners)
{
    VEC_FREE(&owners->holds);
    free(owners->slots);
    VEC_FREE(owners);
}

size_t socket_owners_of(const struct socket_owners *owners, const struct socket_entry *entry,
                        const struct socket_hold **first)
{
    size_t slot = owners->slots ? *slot_of(owners, entry->inode) : 0;
    *first = slot ? &owners->holds.items[slot - 1] : NULL;
    size_t count = 0;
    while (slot && slot + count <= owners->holds.count && (*first)[count].inode == entry->inode)
        count++;
    return count;
}
