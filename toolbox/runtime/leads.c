#include "runtime/leads.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "kernel/cgroup.h"

/* A new process stays a lead for this long, since it may yet become a daemon or a container. */
#define SETTLING_USEC (3 * USEC_PER_SEC)

enum {
    /*
     * Any member descends from the container's first process or from its shim, unless it was put
     * there from outside, as by nsenter.
     */
    MEMBERS_FOLLOWED = 3,
    PID_TEXT_MAX = sizeof("4194304"),
    /* Following one cgroup costs about as much as looking at this many processes. */
    PROCESSES_PER_CGROUP = 12,
    PROCESSES_ALWAYS_READ = 256,
};

pid_t parent_of(const struct host *host, pid_t pid)
{
    AUTO_BUFFER struct buffer text = {0};
    struct proc_stat stat;
    return file_read_record(host->proc_fd, short_text_of("%d/stat", pid).text, &text) == 0 &&
                   proc_stat_parse(text.data, &stat) == 0
               ? stat.ppid
               : 0;
}

void leads_add(const struct host *host, pid_t pid, struct leads *leads)
{
    struct pid_list *pids = &leads->pids;
    while (!leads->is_everyone && pid > 0 && !pid_list_contains(pids, pid)) {
        VEC_ADD(pids);
        size_t at = pids->count - 1;
        for (; at > 0 && pids->items[at - 1] > pid; at--)
            pids->items[at] = pids->items[at - 1];
        pids->items[at] = pid;
        pid = parent_of(host, pid);
    }
}

struct search {
    const struct host *host;
    struct leads *leads;
};

static int follow_cgroup(const struct cgroup *cgroup, void *context)
{
    const struct search *search = context;
    if (text_equal(cgroup->path, "/"))
        return 0;
    char text[MEMBERS_FOLLOWED * PID_TEXT_MAX + 1] = "";
    AUTO_CLOSE int fd = file_open(cgroup->fd, "cgroup.procs", O_RDONLY);
    int result = fd < 0 ? fd : read(fd, text, sizeof(text) - 1) < 0 ? negative_errno() : 0;
    const char *cursor = text;
    uint64_t pid;
    for (int i = 0; i < MEMBERS_FOLLOWED && scan_u64(&cursor, &pid) == 0; i++)
        leads_add(search->host, (pid_t)pid, search->leads);
    /* A threaded cgroup refuses the read; its processes are listed by the domain above it. */
    return errno_is_gone(result) || result == -EOPNOTSUPP ? 0 : result;
}

static struct figure count_cgroups(const struct host *host, const struct cgroup_mount *mount)
{
    AUTO_BUFFER struct buffer text = {0};
    if (mount->version == 2)
        return file_read_record(mount->fd, "cgroup.stat", &text) == 0
                   ? figure_find(text.data, "nr_descendants")
                   : UNKNOWN_FIGURE;
    const char *row = file_read(host->proc_fd, "cgroups", SMALL_FILE_MAX, &text) == 0
                          ? text_find_key(buffer_text(&text), "pids")
                          : NULL;
    uint64_t hierarchy, count;
    return row && scan_u64(&row, &hierarchy) == 0 && scan_u64(&row, &count) == 0 ? figure_of(count)
                                                                                 : UNKNOWN_FIGURE;
}

/* False if it is cheaper to look at every process, or if some cgroup is out of view. */
static bool follow_cgroups(const struct host *host, struct leads *leads)
{
    const struct cgroup_mount *mount = &host->cgroups.mounts[CGROUP_PIDS];
    /* The link count of /proc is about the number of processes. */
    struct stat proc;
    if (!mount->version || !text_equal(mount->root, "/") || fstat(host->proc_fd, &proc) < 0 ||
        proc.st_nlink < PROCESSES_ALWAYS_READ)
        return false;
    struct figure cgroups = count_cgroups(host, mount);
    AUTO(cgroup_close) struct cgroup top = {0};
    return figure_is_known(cgroups) && cgroups.value * PROCESSES_PER_CGROUP < proc.st_nlink &&
           cgroup_open(mount, "/", &top, NULL) == 0 &&
           cgroup_walk(&top, follow_cgroup, &(struct search){host, leads}, NULL) == 0;
}

/* Only its processes show that a PID namespace exists. */
static int follow_pid_namespaces(const struct host *host, struct leads *leads)
{
    AUTO(pid_list_free) struct pid_list all = {0};
    int result = proc_list_programs(host->proc_fd, &all);
    uint64_t hosts = 0, previous = 0, run = 0, id;
    host_namespace_id(host, "pid", &hosts);
    VEC_FOREACH (pid, &all) {
        if (proc_peek_namespace(host->proc_fd, *pid, "pid", &id) < 0 || id == hosts)
            continue;
        /* The same holds for a run of processes in one namespace as for a cgroup. */
        run = id == previous ? run + 1 : 0;
        if (run < MEMBERS_FOLLOWED)
            leads_add(host, *pid, leads);
        previous = id;
    }
    return result;
}

void leads_find(const struct host *host, enum reach reach, struct leads *leads)
{
    leads->pids.count = 0;
    leads->is_everyone = false;
    if (reach != REACH_ALL && follow_cgroups(host, leads)) {
        leads->problem = reach == REACH_LIVE ? follow_pid_namespaces(host, leads) : 0;
        return;
    }
    leads->pids.count = 0;
    leads->is_everyone = true;
    leads->problem = proc_list_programs(host->proc_fd, &leads->pids);
    pid_list_normalize(&leads->pids);
}

static void add_pids(struct pid_list *to, const struct pid_list *from,
                     const struct pid_list *except)
{
    VEC_FOREACH (pid, from)
        if (!except || !pid_list_contains(except, *pid))
            VEC_PUSH(to, *pid);
    pid_list_normalize(to);
}

void leads_find_again(const struct host *host, enum reach reach, struct leads *leads)
{
    leads_find(host, reach, leads);
    AUTO(pid_list_free) struct pid_list all = {0};
    if (leads->is_everyone)
        add_pids(&all, &leads->pids, NULL);
    else
        leads->problem = proc_list_programs(host->proc_fd, &all);
    if (!leads->recent_usec)
        add_pids(&leads->recent, &all, NULL);
    if (!leads->is_everyone) {
        add_pids(&leads->pids, &leads->daemons, NULL);
        add_pids(&leads->pids, &all, leads->recent_usec ? &leads->settled : &leads->recent);
    }
    if (leads->recent_usec && monotonic_usec() < leads->recent_usec + SETTLING_USEC)
        return;
    pid_list_free(&leads->settled);
    leads->settled = leads->recent;
    leads->recent = (struct pid_list){0};
    add_pids(&leads->recent, &all, NULL);
    leads->recent_usec = monotonic_usec();
}

uint64_t leads_fingerprint(const struct host *host, const struct leads *leads)
{
    const struct pid_list *pids = &leads->pids;
    /* A namespace's number is soon reused, so each counts with the lowest PID in it. */
    AUTO_FREE uint64_t *pairs = xcalloc(pids->count + 1, sizeof(*pairs));
    for (size_t i = 0; i < pids->count; i++) {
        uint64_t id = 0;
        int result = proc_peek_namespace(host->proc_fd, pids->items[i], "mnt", &id);
        if (!errno_is_gone(result))
            pairs[i] =
                (result == 0 ? id : (uint64_t)pids->items[i]) << 32 | (uint64_t)pids->items[i];
    }
    qsort(pairs, pids->count, sizeof(*pairs), compare_u64);
    uint64_t fingerprint = 0;
    for (size_t i = 0; i < pids->count; i++)
        if (i == 0 || pairs[i] >> 32 != pairs[i - 1] >> 32)
            fingerprint = (fingerprint ^ pairs[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return fingerprint;
}

void leads_free(struct leads *leads)
{
    pid_list_free(&leads->pids);
    pid_list_free(&leads->daemons);
    pid_list_free(&leads->settled);
    pid_list_free(&leads->recent);
}
