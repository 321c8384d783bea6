#include "collect/net/sharing.h"

#include "container/members.h"
#include "container/sharing.h"
#include "container/targets.h"

static void find_containers(const struct target *target, struct network_sharing *sharing)
{
    if (sharing->is_hosts)
        targets_open_all(target->host, LISTED_LIVE, &sharing->all, &sharing->problem);
    else
        namespace_sharers_open(target, &(struct namespace){"net", sharing->namespace_id}, 1,
                               &sharing->all, &sharing->problem);
    VEC_FOREACH (other, &sharing->all) {
        uint64_t id;
        if (other->container.host_pid != target->container.host_pid &&
            target_namespace_id(other, "net", &id) == 0 && id == sharing->namespace_id)
            VEC_PUSH(&sharing->containers, other);
    }
}

int network_sharing_find(const struct target *target, struct network_sharing *sharing,
                         struct error *err)
{
    *sharing = (struct network_sharing){0};
    int result = target_namespace_id(target, "net", &sharing->namespace_id);
    if (result < 0)
        return target_check_alive(target, err)
                   ?: error_system(err, result, "cannot read the network namespace of %s",
                                   target->container.name);
    uint64_t id;
    sharing->is_hosts = namespace_is_hosts(target->host, "net", sharing->namespace_id);
    find_containers(target, sharing);
    if (target->kind == TARGET_SELF)
        return 0;

    AUTO(pid_list_free) struct pid_list members = {0};
    result = members_list(target, &members, err);
    VEC_FOREACH (pid, &members)
        if (proc_peek_namespace(target->host->proc_fd, *pid, "net", &id) == 0 &&
            id != sharing->namespace_id)
            VEC_PUSH(&sharing->strays, *pid);
    return result;
}

void network_sharing_close(struct network_sharing *sharing)
{
    target_list_close(&sharing->all);
    pid_list_free(&sharing->strays);
    VEC_FREE(&sharing->containers);
}
