/* systemd-machined keeps /run/systemd/machines/NAME for systemd-nspawn's containers and others. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/procfs.h"
#include "runtime/runtime.h"

#define MACHINES "/run/systemd/machines"

/* Without the quotes and backslashes that systemd adds. The caller frees it. */
static char *value_of(const char *text, const char *key)
{
    AUTO_FREE char *start = xasprintf("\n%s=", key);
    const char *at = text_after(strstr(text, start) ?: "", start) ?: "";
    struct buffer value = {0};
    bool is_quoted = *at == '"';
    for (at += is_quoted; *at && *at != '\n' && !(is_quoted && *at == '"'); at++) {
        at += at[0] == '\\' && at[1];
        buffer_add_char(&value, *at);
    }
    return buffer_take(&value);
}

/* The file has no start time, so the unit in the leader's cgroup path is what confirms it. */
static void record_unit(const struct host *host, const char *unit, struct container *container)
{
    AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, container->host_pid);
    AUTO(cgroup_paths_free) struct cgroup_paths paths = {0};
    if (!*unit || pid_fd < 0 || cgroup_paths_read(&host->cgroups, pid_fd, &paths) < 0)
        return;
    AUTO_FREE char *component = xasprintf("/%s", unit);
    char *path = paths.of[CGROUP_SYSTEMD];
    char *found = path ? strstr(path, component) : NULL;
    if (!found)
        return;
    found[strlen(component)] = '\0';
    string_list_add(&container->recorded_cgroups, path);
}

static void discover(struct discovery *discovery)
{
    struct store store = store_of_host(discovery, 0);
    AUTO(string_list_free) struct string_list names = {0};
    AUTO_BUFFER struct buffer contents = {0};
    store_list(&store, MACHINES, &names);
    VEC_FOREACH (name, &names) {
        AUTO_FREE char *path = xasprintf(MACHINES "/%s", *name);
        if (**name == '.' || text_after(*name, "unit:") || !store_read(&store, path, &contents))
            continue;
        AUTO_FREE char *text = xasprintf("\n%s", buffer_text(&contents));
        AUTO_FREE char *class = value_of(text, "CLASS");
        AUTO_FREE char *leader = value_of(text, "LEADER");
        AUTO_FREE char *unit = value_of(text, "SCOPE");
        if (!text_equal(class, "container"))
            continue;
        struct container container = {.name = xstrdup(*name),
                                      .id = xstrdup(*name),
                                      .runtime = "machine",
                                      .state = CONTAINER_RUNNING};
        if (parse_pid(leader, &container.host_pid) == 0)
            record_unit(discovery->host, unit, &container);
        store_add(&store, &container);
    }
}

DEFINE_RUNTIME(machine) = {
    .name = "machine",
    .order = ORDER_STANDALONE,
    .discover = discover,
};
