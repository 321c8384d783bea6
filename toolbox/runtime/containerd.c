/* containerd keeps a bundle for each task: STATE/io.containerd.runtime.v2.task/NAMESPACE/ID. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "kernel/procfs.h"
#include "runtime/runtime.h"

static const char *const usual_folders[] = {
    "/run/containerd" CONTAINERD_TASKS,
    "/run/k3s/containerd" CONTAINERD_TASKS, /* RKE2 too */
    "/run/k0s/containerd" CONTAINERD_TASKS,
    "/var/snap/microk8s/common/run/containerd" CONTAINERD_TASKS,
};

/* In pairs: an id, then the path of the file that has its name. */
static void read_nerdctl_names(const struct store *store, const char *namespace,
                               struct string_list *pairs)
{
    AUTO_FREE char *home = store->owner ? store_home(store) : NULL;
    AUTO_FREE char *top =
        home ? xasprintf("%s/.local/share/nerdctl", home) : xstrdup("/var/lib/nerdctl");
    AUTO(string_list_free) struct string_list sockets = {0};
    AUTO_BUFFER struct buffer id = {0};
    store_list(store, top, &sockets);
    VEC_FOREACH (socket, &sockets) {
        AUTO_FREE char *folder = xasprintf("%s/%s/names/%s", top, *socket, namespace);
        AUTO(string_list_free) struct string_list names = {0};
        store_list(store, folder, &names);
        VEC_FOREACH (name, &names) {
            AUTO_FREE char *path = xasprintf("%s/%s", folder, *name);
            if (!store_read(store, path, &id))
                continue;
            string_list_add(pairs, buffer_text(&id));
            string_list_add(pairs, path);
        }
    }
}

static const char *name_file_of(const struct string_list *pairs, const char *id)
{
    for (size_t i = 0; i + 1 < pairs->count; i += 2)
        if (text_equal(pairs->items[i], id))
            return pairs->items[i + 1];
    return NULL;
}

static void find_process(const struct store *store, const char *bundle, const char *namespace,
                         struct container *container)
{
    AUTO_FREE char *options_path = xasprintf("%s/options.json", bundle);
    json_auto_t *options = store_read_json(store, options_path, NULL);
    AUTO_FREE char *root =
        xasprintf("%s/%s", json_text(options, "root") ?: "/run/containerd/runc", namespace);
    if (runc_read_state(store, root, container) || crun_read_state(store, root, container))
        return;
    AUTO_FREE char *pid_path = xasprintf("%s/init.pid", bundle);
    AUTO_FREE char *shim_path = xasprintf("%s/shim-binary-path", bundle);
    AUTO_BUFFER struct buffer shim = {0};
    container->host_pid = store_read_pid(store, pid_path);
    if (store_read(store, shim_path, &shim))
        container_detect_sandbox(store->discovery->host, container, buffer_text(&shim));
}

/* containerd keeps the count in its database, but the kubelet names each run's log N.log. */
static void count_restarts(const struct store *store, const json_t *spec,
                           struct container *container)
{
    const char *uid =
        json_text(json_object_get(spec, "annotations"), "io.kubernetes.cri.sandbox-uid");
    if (!uid || !container->pod || !container->namespace || container->is_pause)
        return;
    AUTO_FREE char *folder = xasprintf("/var/log/pods/%s_%s_%s/%s", container->namespace,
                                       container->pod, uid, container->short_name);
    AUTO(string_list_free) struct string_list logs = {0};
    store_list(store, folder, &logs);
    VEC_FOREACH (log, &logs) {
        const char *digits = *log;
        uint64_t run;
        if (scan_u64(&digits, &run) == 0 && run >= container->restarts.value)
            container->restarts = figure_of(run);
    }
}

static void scan_namespace(const struct store *store, const char *tasks, const char *namespace)
{
    AUTO_FREE char *folder = xasprintf("%s/%s", tasks, namespace);
    AUTO(string_list_free) struct string_list ids = {0};
    AUTO(string_list_free) struct string_list names = {0};
    store_list(store, folder, &ids);
    if (ids.count > 0)
        read_nerdctl_names(store, namespace, &names);
    bool is_dockers = text_after(namespace, "moby") != NULL;
    const char *wanted = store->discovery->wanted;
    VEC_FOREACH (id, &ids) {
        /* A bundle whose name starts with a dot is being removed. */
        if (**id == '.' ||
            (is_dockers && ((wanted && !strstr(*id, wanted)) || store_knows(store, *id))))
            continue;
        AUTO_FREE char *name_folder = NULL;
        string_replace(&name_folder, name_file_of(&names, *id));
        char *slash = name_folder ? strrchr(name_folder, '/') : NULL;
        if (slash)
            *slash = '\0';
        const char *name = slash ? slash + 1 : NULL;
        AUTO_FREE char *bundle = xasprintf("%s/%s", folder, *id);
        AUTO_FREE char *spec_path = xasprintf("%s/config.json", bundle);
        json_auto_t *spec =
            store_read_wanted_json(store, spec_path, spec_members, name ? NULL : *id);
        if (!spec)
            continue;
        /* `nerdctl rename` leaves the annotation as it was. */
        name = name ?: json_text(json_object_get(spec, "annotations"), "nerdctl/name");
        struct container container = {
            .name = xstrdup(name ?: *id),
            .id = xstrdup(*id),
            .runtime = "containerd",
            .namespace = xstrdup(namespace),
            .state = CONTAINER_RUNNING,
        };
        store_watch_name(store, &container, name_folder);
        container_take_spec(&container, spec);
        count_restarts(store, spec, &container);
        find_process(store, bundle, namespace, &container);
        store_add(store, &container);
    }
}

static void scan_tasks(const struct store *store, const char *tasks)
{
    AUTO(string_list_free) struct string_list namespaces = {0};
    if (store_first_visit(store, tasks))
        store_list(store, tasks, &namespaces);
    VEC_FOREACH (namespace, &namespaces)
        scan_namespace(store, tasks, *namespace);
}

/* `seen` holds the views, as "NAMESPACE FOLDER", of root's shims. */
static void scan_from_shim(struct discovery *discovery, pid_t pid, struct string_list *seen)
{
    int proc_fd = discovery->host->proc_fd;
    AUTO_BUFFER struct buffer bundle = {0};
    uint64_t mounts = 0;
    char *end = shim_read_bundle(discovery, pid, &bundle);
    if (!end || proc_peek_namespace(proc_fd, pid, "mnt", &mounts) < 0)
        return;
    *end = '\0';
    AUTO_FREE char *view = xasprintf("%" PRIu64 " %s", mounts, bundle.data);
    struct runtime_process shim = {.pid = pid};
    if (string_list_contains(seen, view) || !runtime_process_confirm(discovery, &shim))
        return;
    if (shim.uid == 0)
        string_list_add(seen, view);
    AUTO_STORE struct store store = store_of_process(discovery, &shim);
    scan_tasks(&store, bundle.data);
}

static void discover(struct discovery *discovery)
{
    /* Shims come first, since runc's state is in their mount namespace. */
    AUTO(string_list_free) struct string_list seen = {0};
    VEC_FOREACH (pid, &discovery->shims)
        scan_from_shim(discovery, *pid, &seen);
    struct store host = store_of_host(discovery, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(usual_folders); i++)
        scan_tasks(&host, usual_folders[i]);
}

DEFINE_RUNTIME(containerd) = {
    .name = "containerd",
    .order = ORDER_MANAGER,
    .discover = discover,
};
