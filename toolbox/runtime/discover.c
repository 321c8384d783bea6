#include "runtime/discover.h"

#include <unistd.h>

#include "base/text.h"
#include "runtime/runtime.h"

/* Engines come first: they know the names of containers that runc knows only by id. */
static void (*const runtimes[])(struct discovery *discovery) = {
    docker_discover, containerd_discover, podman_discover,  runc_discover,
    crun_discover,   lxc_discover,        machine_discover,
};

static void find_users(struct discovery *discovery)
{
    struct store host = store_of_host(discovery, 0);
    AUTO(string_list_free) struct string_list names = {0};
    store_list(&host, "/run/user", &names);
    VEC_FOREACH (name, &names) {
        uint64_t uid;
        if (parse_u64(*name, &uid) == 0 && uid <= INT32_MAX && (geteuid() == 0 || geteuid() == uid))
            VEC_PUSH(&discovery->users, (pid_t)uid);
    }
}

void containers_discover(const struct host *host, const char *wanted, struct container_list *list)
{
    *list = (struct container_list){0};
    struct discovery discovery = {.host = host, .found = list, .wanted = wanted};
    runtime_processes_scan(&discovery);
    find_users(&discovery);
    for (size_t i = 0; i < ARRAY_LENGTH(runtimes); i++)
        runtimes[i](&discovery);
    runtime_processes_free(&discovery);
    pid_list_free(&discovery.users);
    VEC_FREE(&discovery.allowances);
    string_list_free(&discovery.visited);
}
