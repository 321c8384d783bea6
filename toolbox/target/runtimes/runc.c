/* runc keeps ROOT/ID/state.json from `runc create` until `runc delete`. */
#include "target/runtimes/runtime.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

bool runc_read_state(struct discovery *discovery, const char *root, struct container *container)
{
    AUTO_FREE char *path = xasprintf("%s/%s/state.json", root, container->id);
    json_auto_t *state = discovery_read_json(discovery, path);
    if (!state)
        return false;
    double start = json_number_value(json_object_get(state, "init_process_start"));
    container->host_pid = json_pid(state, "init_process_pid");
    container->start_ticks = start > 0 && start < 0x1p53 ? (uint64_t)start : 0;

    const char *controller;
    json_t *folder;
    json_object_foreach (json_object_get(state, "cgroup_paths"), controller, folder)
        if (json_is_string(folder))
            string_list_add(&container->recorded_cgroups, json_string_value(folder));
    return true;
}

static bool is_known(const struct container_list *list, const struct container *candidate)
{
    VEC_FOREACH (container, list)
        if (text_equal(container->id, candidate->id) && container->host_pid == candidate->host_pid)
            return true;
    return false;
}

static void scan_root(struct discovery *discovery, const char *root)
{
    AUTO(string_list_free) struct string_list ids = {0};
    discovery_list(discovery, root, &ids);
    VEC_FOREACH (id, &ids) {
        /* runc stores no status: whether the process is still there decides. */
        struct container container = {.name = xstrdup(*id),
                                      .id = xstrdup(*id),
                                      .runtime = "runc",
                                      .state = CONTAINER_RUNNING};
        if (runc_read_state(discovery, root, &container) && !is_known(discovery->found, &container))
            VEC_PUSH(discovery->found, container);
        else
            container_free(&container);
    }
}

void runc_discover(struct discovery *discovery)
{
    AUTO(string_list_free) struct string_list roots = {0};
    string_list_add(&roots, "/run/runc");
    AUTO_FREE char *listed = xstrdup(secure_getenv("CGDBG_RUNC_ROOT") ?: "");
    for (char *cursor = listed, *root; (root = strsep(&cursor, ":"));)
        if (*root)
            string_list_add(&roots, root);
    VEC_FOREACH (process, &discovery->processes) {
        AUTO_FREE char *root = text_equal(process->comm, "runc")
                                   ? runtime_process_path(discovery, process, "--root")
                                   : NULL;
        if (root && !string_list_contains(&roots, root))
            string_list_add(&roots, root);
    }
    VEC_FOREACH (root, &roots)
        scan_root(discovery, *root);
}
