#include "collect/net/directory.h"

#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "collect/net/sockets.h"
#include "container/members.h"
#include "container/sharing.h"
#include "container/targets.h"
#include "kernel/net/socket_holders.h"

#define KEPT_USEC USEC_PER_SEC

static void directory_close(struct directory *directory)
{
    VEC_FOREACH (network, directory) {
        VEC_FREE(&network->tenants);
        interface_addresses_free(&network->addresses);
    }
    target_list_close(&directory->containers);
    target_close(&directory->self);
    VEC_FREE(directory);
}

static struct directory_network *network_with_id(struct directory *directory, uint64_t id)
{
    VEC_FOREACH (network, directory)
        if (network->id == id)
            return network;
    return NULL;
}

static void add_tenant(struct directory *directory, const struct target *target)
{
    uint64_t id;
    if (!container_is_live(&target->container) || target_namespace_id(target, "net", &id) < 0)
        return;
    bool is_hosts = namespace_is_hosts(target->host, "net", id);
    if (target->kind == TARGET_SELF && !is_hosts)
        return;
    if (!network_with_id(directory, id))
        VEC_PUSH(directory, {.id = id, .is_hosts = is_hosts});
    VEC_PUSH(&network_with_id(directory, id)->tenants, target);
}

struct directory *directory_of_host(const struct host *host)
{
    static struct directory directory;
    if (directory.read_at_usec && monotonic_usec() < directory.read_at_usec + KEPT_USEC)
        return &directory;
    directory_close(&directory);
    struct error ignored;
    if (target_open_self(host, &directory.self, &ignored) == 0)
        add_tenant(&directory, &directory.self);
    /* A container that cannot be listed is a peer that is not followed. */
    targets_open_all(host, LISTED_ALL, &directory.containers, &ignored);
    VEC_FOREACH (container, &directory.containers)
        add_tenant(&directory, container);
    directory.read_at_usec = monotonic_usec();
    return &directory;
}

struct directory_network *directory_network_of(struct directory *directory,
                                               const struct target *target)
{
    uint64_t id;
    return target_namespace_id(target, "net", &id) == 0 ? network_with_id(directory, id) : NULL;
}

static const struct interface_address *find_address(struct directory_network *network,
                                                    const struct ip_address *address)
{
    AUTO_NETLINK struct nl_sock *route = NULL;
    if (!network->has_addresses &&
        target_netlink(network->tenants.items[0], NETLINK_ROUTE, &route, NULL) == 0)
        interface_addresses_read(route, &network->addresses);
    network->has_addresses = true;
    VEC_FOREACH (found, &network->addresses)
        if (!found->is_virtual && memcmp(&found->address, address, sizeof(*address)) == 0)
            return found;
    return NULL;
}

/* Networks that are not connected can use the same addresses. The MAC address tells them apart. */
struct location directory_locate(struct directory *directory, const struct target *asker,
                                 const struct ip_address *address)
{
    struct directory_network *own = directory_network_of(directory, asker);
    if (address_is_loopback(address) || address_is_wildcard(address) ||
        (own && find_address(own, address)))
        return (struct location){.network = own};
    AUTO_NETLINK struct nl_sock *route = NULL;
    struct neighbour neighbour = {0};
    if (target_netlink(asker, NETLINK_ROUTE, &route, NULL) == 0)
        neighbour = neighbour_find(route, address);
    struct location location = {0};
    size_t count = 0;
    VEC_FOREACH (network, directory) {
        const struct interface_address *found = find_address(network, address);
        if (!found || !(found->leads_outside || network->is_hosts))
            continue;
        location = (struct location){network, found->mtu, neighbour.is_silent,
                                     neighbour.hardware && neighbour.hardware != found->hardware};
        if (neighbour.hardware && !location.has_other_hardware)
            return location;
        count++;
    }
    return count == 1 ? location : (struct location){.is_silent = neighbour.is_silent};
}

static bool goes_by(const struct container *container, const struct container *asker,
                    const char *name)
{
    return strcasecmp(container->name, name) == 0 ||
           (text_equal(container->project, asker->project) && container->short_name &&
            strcasecmp(container->short_name, name) == 0);
}

const struct target *directory_find_name(const struct directory *directory,
                                         const struct target *asker, const char *name)
{
    const struct target *found = NULL;
    VEC_FOREACH (target, &directory->containers) {
        if (!goes_by(&target->container, &asker->container, name) ||
            container_is_same(&target->container, &asker->container))
            continue;
        if (found)
            return NULL;
        found = target;
    }
    return found;
}

uint64_t search_clock_usec(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * USEC_PER_SEC + used.tv_nsec / NSEC_PER_USEC;
}

static bool holds(struct socket_hold_reader *reader, int pid_fd, uint32_t inode)
{
    struct socket_hold_list list = {0};
    AUTO_CLOSE int thread_fd = proc_open_live_thread(pid_fd);
    bool is_held = false;
    if (thread_fd >= 0)
        socket_holds_read(reader, thread_fd, 0, &list);
    VEC_FOREACH (hold, &list)
        is_held |= hold->inode == inode;
    VEC_FREE(&list);
    return is_held;
}

bool socket_holder_find(const struct target *container, uint32_t inode, uint64_t deadline_usec,
                        struct socket_holder *holder)
{
    AUTO(pid_list_free) struct pid_list members = {0};
    AUTO(socket_hold_reader_close)
    struct socket_hold_reader reader = {.proc_fd = container->host->proc_fd};
    if (container->kind == TARGET_SELF || members_list(container, &members, NULL) < 0)
        return false;
    bool is_found = false;
    VEC_FOREACH (pid, &members) {
        if (search_clock_usec() > deadline_usec)
            return false;
        AUTO_CLOSE int pid_fd = proc_open(container->host->proc_fd, *pid);
        struct proc_stat stat;
        struct proc_status status;
        if (pid_fd < 0 || !holds(&reader, pid_fd, inode) || proc_stat_read(pid_fd, &stat) < 0 ||
            proc_status_read(pid_fd, &status) < 0)
            continue;
        *holder = (struct socket_holder){container, target_pid_of(container, &status), stat};
        is_found = true;
        if (stat.state != 'T' && stat.state != 't')
            break;
    }
    return is_found;
}
