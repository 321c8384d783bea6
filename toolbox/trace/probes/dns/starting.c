#include "trace/probes/dns/starting.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "container/namespaces.h"
#include "kernel/cgroup.h"
#include "kernel/procfs.h"

#define STARTING_USEC (5 * USEC_PER_SEC)
#define LOOK_GAP_MIN_USEC USEC_PER_MSEC

enum {
    STARTING_MAX = 32,
    /* A runtime has up to three processes there at once. */
    PROCESSES_TRIED = 4,
    /* The gap between looks is this part of the youngest cgroup's age. */
    AGE_SHARE = 32,
};

struct traced_network *starting_networks_find(const struct starting_networks *starting, uint64_t id)
{
    VEC_FOREACH (entry, starting)
        if ((*entry)->network.id == id && !(*entry)->network.has_left)
            return &(*entry)->network;
    return NULL;
}

static void entry_close(struct starting_network *entry)
{
    close_fd(&entry->network.fd);
    free(entry->network.name);
    free(entry);
}

static bool is_wanted(const struct trace_names *names, const struct traced_cgroup *cgroup)
{
    const struct trace_owner *owner = cgroup->owner;
    return owner && !traced_cgroup_is_undecided(cgroup) && trace_names_want(names, owner) &&
           (!owner->identity.is_pause || owner->is_target);
}

static bool may_be_wanted(const struct trace_names *names, const struct traced_cgroup *cgroup)
{
    return traced_cgroup_is_undecided(cgroup) || is_wanted(names, cgroup);
}

/* Only of a PID 1: the runtime's processes before it are still in the runtime's network. */
static int open_network(const struct trace_names *names, const struct traced_cgroup *traced)
{
    const struct host *host = names->scope.host;
    AUTO(cgroup_close) struct cgroup cgroup = {0};
    AUTO(pid_list_free) struct pid_list pids = {0};
    const struct cgroup_mount *mount = &host->cgroups.mounts[names->controllers[ROLE_TASKS]];
    if (cgroup_open(mount, traced->path, &cgroup, NULL) == 0)
        cgroup_read_pids(&cgroup, &pids);
    for (size_t i = 0; i < MIN(pids.count, PROCESSES_TRIED); i++) {
        AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, pids.items[i]);
        struct proc_status status;
        if (pid_fd >= 0 && proc_status_read(pid_fd, &status) == 0 && status.pid_levels > 1 &&
            status.pids[status.pid_levels - 1] == 1)
            return file_open(pid_fd, "ns/net", O_RDONLY);
    }
    return -ESRCH;
}

static void look_at(struct starting_networks *starting, const struct trace_networks *known,
                    const struct trace_names *names, const struct traced_cgroup *cgroup)
{
    AUTO_CLOSE int fd = open_network(names, cgroup);
    struct stat status;
    uint64_t hosts = 0;
    if (fd < 0 || fstat(fd, &status) < 0 || host_namespace_id(names->scope.host, "net", &hosts) < 0)
        return;
    /* A runtime may join or make the network only after it has made the process. */
    VEC_FOREACH (entry, starting)
        if ((*entry)->cgroup == cgroup->key && (*entry)->network.id != status.st_ino)
            (*entry)->network.has_left = true;
    const struct traced_network *same = trace_networks_find(known, status.st_ino);
    if (status.st_ino == hosts || (same && same->is_wanted && !same->has_left) ||
        starting_networks_find(starting, status.st_ino) || starting->count == STARTING_MAX)
        return;
    struct starting_network *entry = xcalloc(1, sizeof(*entry));
    *entry = (struct starting_network){
        {.id = status.st_ino, .fd = take_fd(&fd)}, cgroup->key, cgroup->fresh_usec + STARTING_USEC};
    VEC_PUSH(starting, entry);
}

static void judge(struct starting_network *entry, const struct trace_names *names, uint64_t now)
{
    const struct traced_cgroup *cgroup = trace_names_find(names, entry->cgroup);
    struct traced_network *network = &entry->network;
    if (!network->has_left && is_wanted(names, cgroup)) {
        network->is_wanted = true;
        network->owner = cgroup->owner;
        string_replace(&network->name, cgroup->owner->name);
    }
    network->has_left |= now >= entry->until_usec || !may_be_wanted(names, cgroup);
}

/* Other containers are left alone while the target runs. */
static bool is_target_running(const struct trace_networks *known, const struct trace_names *names)
{
    VEC_FOREACH (network, known)
        if (names->scope.target && (*network)->is_wanted && !(*network)->has_left)
            return true;
    return false;
}

static bool is_candidate(const struct trace_names *names, const struct traced_cgroup *cgroup,
                         uint64_t now)
{
    return cgroup->fresh_usec && now < cgroup->fresh_usec + STARTING_USEC && cgroup->path &&
           KEY_ROLE(cgroup->key) == ROLE_TASKS && may_be_wanted(names, cgroup);
}

uint64_t starting_networks_update(struct starting_networks *starting,
                                  const struct trace_networks *known,
                                  const struct trace_names *names)
{
    size_t kept = 0;
    VEC_FOREACH (entry, starting) {
        if ((*entry)->network.has_left)
            entry_close(*entry);
        else
            starting->items[kept++] = *entry;
    }
    starting->count = kept;

    uint64_t now = monotonic_usec(), youngest = 0, next_usec = NO_DEADLINE;
    VEC_FOREACH (cgroup, &names->cgroups)
        if (is_candidate(names, cgroup, now))
            youngest = MAX(youngest, cgroup->fresh_usec);
    if (youngest && !is_target_running(known, names)) {
        uint64_t gap = MAX(LOOK_GAP_MIN_USEC, (now - MIN(now, youngest)) / AGE_SHARE);
        if (now >= starting->looked_usec + gap) {
            VEC_FOREACH (cgroup, &names->cgroups)
                if (is_candidate(names, cgroup, now))
                    look_at(starting, known, names, cgroup);
            starting->looked_usec = monotonic_usec();
        }
        next_usec = starting->looked_usec + gap;
    }
    VEC_FOREACH (entry, starting)
        judge(*entry, names, now);
    return next_usec;
}

void starting_networks_close(struct starting_networks *starting)
{
    VEC_FOREACH (entry, starting)
        entry_close(*entry);
    VEC_FREE(starting);
}
