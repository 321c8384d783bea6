#include "trace/networks.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "container/namespaces.h"

#define LOOK_GAP_USEC (500 * USEC_PER_MSEC)

enum {
    LOOK_SHARE = 200
};

/* Who was found in one network during an update. */
struct tenants {
    const struct trace_owner *first, *target;
    size_t count;
    const char *pod; /* if all are of one */
    struct buffer names;
};

struct update {
    struct trace_networks *networks;
    const struct trace_names *names;
    VEC_OF(struct tenants); /* one for each network */
    bool has_changed;
};

struct traced_network *trace_networks_find(const struct trace_networks *networks, uint64_t id)
{
    VEC_FOREACH (network, networks)
        if ((*network)->id == id)
            return *network;
    return NULL;
}

static void network_close(struct traced_network *network)
{
    close_fd(&network->fd);
    free(network->name);
    free(network);
}

/* Takes over the descriptor. NULL if that is an error, as for a container that has just ended. */
static struct tenants *tenants_of(struct update *update, int opened)
{
    AUTO_CLOSE int fd = opened;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    struct trace_networks *networks = update->networks;
    for (size_t i = 0; i < networks->count; i++)
        if (networks->items[i]->id == status.st_ino)
            return &update->items[i];
    uint64_t hosts = 0;
    host_namespace_id(update->names->scope.host, "net", &hosts);
    struct traced_network *network = xcalloc(1, sizeof(*network));
    *network = (struct traced_network){
        .id = status.st_ino, .fd = take_fd(&fd), .is_hosts = status.st_ino == hosts};
    VEC_PUSH(networks, network);
    update->has_changed = true;
    return VEC_ADD(update);
}

static void add_tenant(struct update *update, const struct target *target,
                       const struct trace_owner *owner)
{
    if (!owner || !container_is_live(&target->container) ||
        (target->container.is_pause && !owner->is_target))
        return;
    struct error problem = {0};
    int fd = target_open_proc_entry(target, "ns/net", O_RDONLY, &problem);
    /* A process that is ending loses its namespaces first. */
    if (fd < 0 && fd != -ENOENT && fd != -ESRCH && problem.status != STATUS_NO_TARGET &&
        trace_names_want(update->names, owner) && !update->networks->problem.status)
        update->networks->problem = problem;
    struct tenants *tenants = tenants_of(update, fd);
    if (!tenants || owner == tenants->first || owner == tenants->target)
        return;
    const char *pod = target->container.pod;
    tenants->pod = tenants->count++ == 0 || text_equal(pod, tenants->pod) ? pod : NULL;
    tenants->first = tenants->first ?: owner;
    tenants->target = owner->is_target ? owner : tenants->target;
    buffer_join(&tenants->names, ",", owner->name);
}

static void settle(struct update *update, struct traced_network *network, struct tenants *tenants)
{
    const struct trace_scope *scope = &update->names->scope;
    bool is_kept_for_host = network->is_hosts && scope->with_host;
    if (tenants->count == 0 && !is_kept_for_host) {
        network->has_left = update->has_changed = true;
        return;
    }
    const char *name = tenants->target      ? tenants->target->name
                       : network->is_hosts  ? NULL
                       : tenants->count > 1 ? tenants->pod ?: tenants->names.data
                                            : tenants->names.data;
    bool is_wanted =
        scope->target ? tenants->target != NULL : !network->is_hosts || scope->with_host;
    update->has_changed |= is_wanted != network->is_wanted;
    network->is_wanted = is_wanted;
    network->container_count = tenants->count;
    string_replace(&network->name, name);
    network->owner = tenants->target ?: tenants->count == 1 && name ? tenants->first : NULL;
}

static void close_those_that_left(struct trace_networks *networks)
{
    size_t kept = 0;
    VEC_FOREACH (network, networks) {
        if ((*network)->has_left)
            network_close(*network);
        else
            networks->items[kept++] = *network;
    }
    networks->count = kept;
}

bool trace_networks_update(struct trace_networks *networks, const struct trace_names *names)
{
    close_those_that_left(networks);
    uint64_t now = monotonic_usec();
    if (networks->searched_usec == names->searched_usec && now < networks->next_look_usec)
        return false;
    networks->searched_usec = names->searched_usec;
    struct update update = {.networks = networks, .names = names};
    while (update.count < networks->count)
        VEC_ADD(&update);
    if (names->scope.target)
        add_tenant(&update, names->scope.target, names->owners.items[0]);
    if (names->scope.with_host)
        tenants_of(&update, file_open(names->scope.host->proc_fd, "1/ns/net", O_RDONLY));
    VEC_FOREACH (entry, &names->roster)
        if ((*entry)->change != ROSTER_WENT)
            add_tenant(&update, (*entry)->target,
                       trace_names_owner_of(names, &(*entry)->target->container));
    for (size_t i = 0; i < networks->count; i++) {
        settle(&update, networks->items[i], &update.items[i]);
        buffer_free(&update.items[i].names);
    }
    free(update.items);
    /* The names are searched again when a container starts, but not when one ends. */
    networks->next_look_usec = now + MAX(LOOK_GAP_USEC, LOOK_SHARE * (monotonic_usec() - now));
    return update.has_changed;
}

void trace_networks_close(struct trace_networks *networks)
{
    VEC_FOREACH (network, networks)
        network_close(*network);
    VEC_FREE(networks);
}

int traced_network_socket(const struct host *host, const struct traced_network *network, int domain,
                          int type, int protocol, struct error *err)
{
    const char *name = network->name ?: trace_owner_name(NULL);
    AUTO_LEAVE struct namespace_visit visit = {0};
    int result = namespace_enter_fd(host, network->fd, CLONE_NEWNET, name, &visit, err);
    if (result < 0)
        return result;
    int fd = socket(domain, type | SOCK_CLOEXEC, protocol);
    return fd < 0 ? error_system(err, errno, "cannot open a socket in %s", name) : fd;
}
