#include "target/sharing.h"

const char *const namespace_types[] = {"cgroup", "ipc",  "mnt", "net", "pid",
                                       "time",   "user", "uts", NULL};

bool namespace_is_hosts(const struct host *host, const char *type, uint64_t id)
{
    uint64_t hosts = 0;
    return host_namespace_id(host, type, &hosts) == 0 && hosts == id;
}

void namespace_describe_sharers(const struct target *target, const struct target_list *all,
                                const char *type, uint64_t id, struct buffer *out)
{
    if (namespace_is_hosts(target->host, type, id)) {
        buffer_add_text(out, "host");
        return;
    }
    VEC_FOREACH (other, all) {
        uint64_t theirs = 0;
        if (other->container.host_pid != target->container.host_pid &&
            target_namespace_id(other, type, &theirs) == 0 && theirs == id)
            buffer_join(out, ",", other->container.name);
    }
}
