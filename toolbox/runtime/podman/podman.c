/*
 * Podman and CRI-O share a storage library. It lists containers in DRIVER-containers/ beneath its
 * graph root, and each has ID/userdata there and beneath its run root.
 */
#include "runtime/podman/podman.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

static const struct runtime_process *monitor_of(const struct store *store, const char *id)
{
    VEC_FOREACH (process, &store->discovery->processes)
        if (process->uid == store->owner && text_equal(process->comm, "conmon") &&
            text_equal(runtime_process_argument(process, "-c"), id) &&
            !string_list_contains(&process->arguments, "-e") &&
            !string_list_contains(&process->arguments, "--exec"))
            return process;
    return NULL;
}

static char *usual_run_folder(const struct store *store, const char *rest)
{
    return store->owner ? xasprintf("/run/user/%u/%s", store->owner, rest)
                        : xasprintf("/run/%s", rest);
}

/* conmon passes the runtime's own root on as --runtime-arg --root=DIR. */
static const char *runtime_root_of(const struct runtime_process *monitor)
{
    return monitor ? runtime_process_argument(monitor, "--root") : NULL;
}

static void find_process(const struct store *store, const struct runtime_process *monitor,
                         const char *run_folder, struct container *container)
{
    AUTO_FREE char *crun = usual_run_folder(store, "crun");
    AUTO_FREE char *runc = usual_run_folder(store, "runc");
    const char *root = runtime_root_of(monitor);
    if (crun_read_state(store, root ?: crun, container) ||
        runc_read_state(store, root ?: runc, container))
        return;
    const char *named = monitor ? runtime_process_argument(monitor, "-p") : NULL;
    AUTO_FREE char *usual = xasprintf("%s/%s/userdata/pidfile", run_folder, container->id);
    container->host_pid = store_read_pid(store, named ?: usual);
    if (monitor)
        container_detect_sandbox(store->discovery->host, container,
                                 runtime_process_argument(monitor, "-r"));
}

/* A pod's name is only in Podman's database, but it is also its infra container's host name. */
static void take_podman_pod(struct container *container, const json_t *spec)
{
    const char *name = container->name;
    container->is_pause = strspn(name, "0123456789abcdef") == 12 && text_equal(name + 12, "-infra");
    container->pod = container->is_pause ? json_copy_text(spec, "hostname")
                                         : json_copy_text(json_object_get(spec, "annotations"),
                                                          "io.kubernetes.cri-o.SandboxID");
    if (container->pod)
        container->short_name = xstrdup(name);
}

static void add_container(const struct store *store, const char *userdata, const char *run_folder,
                          struct container *container)
{
    AUTO_FREE char *spec_path = xasprintf("%s/config.json", userdata);
    json_auto_t *spec = store_read_json(store, spec_path, spec_members);
    const json_t *annotations = json_object_get(spec, "annotations");
    container_take_spec(container, spec);
    container_take_pod(container, POD_OF_CRIO, annotations);
    bool is_crio =
        container->pod && !text_equal(json_text(annotations, "io.container.manager"), "libpod");
    container->runtime = is_crio ? "crio" : "podman";
    if (!container->pod)
        take_podman_pod(container, spec);
    container->state = CONTAINER_RUNNING;
    container->paths.directory = xstrdup(userdata);
    find_process(store, monitor_of(store, container->id), run_folder, container);
    store_add(store, container);
}

static void scan_list(const struct store *store, const char *folder, const char *run_folder,
                      const char *file)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    json_auto_t *list = store_read_json(store, path, NULL);
    for (size_t i = 0; i < json_array_size(list) && !store_is_spent(store); i++) {
        const json_t *entry = json_array_get(list, i);
        const char *id = json_text(entry, "id");
        const char *name = json_string_value(json_array_get(json_object_get(entry, "names"), 0));
        /* Buildah's working containers are in the same list, with no metadata. */
        json_auto_t *metadata = json_loads(json_text(entry, "metadata") ?: "", 0, NULL);
        if (!id || !name || !metadata || store_knows(store, id))
            continue;
        struct container container = {.name = xstrdup(name),
                                      .id = xstrdup(id),
                                      .image = json_copy_text(metadata, "image-name"),
                                      .paths.layer = json_copy_text(entry, "layer")};
        store_watch_name(store, &container, folder);
        AUTO_FREE char *userdata = xasprintf("%s/%s/userdata", folder, id);
        add_container(store, userdata, run_folder, &container);
    }
}

static void scan_folder(const struct store *store, const char *folder, const char *run_folder)
{
    if (!store_first_visit(store, folder))
        return;
    scan_list(store, folder, run_folder, "containers.json");
    /* Those started with --rm, and all of CRI-O's. */
    scan_list(store, folder, run_folder, "volatile-containers.json");
}

static void scan_storage(const struct store *store, const char *graph_root, const char *run_root)
{
    AUTO(string_list_free) struct string_list names = {0};
    store_list(store, graph_root, &names);
    VEC_FOREACH (name, &names) {
        if (!text_ends_with(*name, "-containers"))
            continue;
        AUTO_FREE char *folder = xasprintf("%s/%s", graph_root, *name);
        AUTO_FREE char *run_folder = xasprintf("%s/%s", run_root, *name);
        scan_folder(store, folder, run_folder);
        scan_folder(store, run_folder, run_folder);
    }
}

static void scan_usual_storage(struct discovery *discovery)
{
    struct store host = store_of_host(discovery, 0);
    AUTO_BUFFER struct buffer settings = {0};
    const char *named = secure_getenv("CONTAINERS_STORAGE_CONF");
    store_read(&host, named ?: "/etc/containers/storage.conf", &settings);
    AUTO_FREE char *graph_root =
        toml_path_setting(buffer_text(&settings), "graphroot", "/var/lib/containers/storage");
    AUTO_FREE char *run_root =
        toml_path_setting(buffer_text(&settings), "runroot", "/run/containers/storage");
    scan_storage(&host, graph_root, run_root);

    VEC_FOREACH (uid, &discovery->users) {
        struct store store = store_of_host(discovery, (uid_t)*uid);
        AUTO_FREE char *home = store_home(&store);
        AUTO_FREE char *own_graph = xasprintf("%s/.local/share/containers/storage", home ?: "");
        AUTO_FREE char *own_run = usual_run_folder(&store, "containers");
        if (home)
            scan_storage(&store, own_graph, own_run);
    }
}

static void scan_from_monitor(struct discovery *discovery, const struct runtime_process *monitor)
{
    struct store store = store_of_host(discovery, monitor->uid);
    const char *id = runtime_process_argument(monitor, "-c");
    const char *bundle = runtime_process_argument(monitor, "-b");
    if (!id || !bundle || store_knows(&store, id))
        return;
    /* Podman's bundle is beneath the graph root; CRI-O names that with --persist-dir. */
    const char *userdata[] = {bundle, runtime_process_argument(monitor, "--persist-dir")};
    for (size_t i = 0; i < ARRAY_LENGTH(userdata); i++) {
        const char *end = userdata[i] ? strstr(userdata[i], id) : NULL;
        AUTO_FREE char *folder =
            end > userdata[i] ? xstrndup(userdata[i], (size_t)(end - 1 - userdata[i])) : NULL;
        if (folder)
            scan_folder(&store, folder, folder);
    }
    if (store_knows(&store, id))
        return;
    const char *name = runtime_process_argument(monitor, "-n");
    struct container container = {.name = xstrdup(name ?: id), .id = xstrdup(id)};
    add_container(&store, bundle, bundle, &container);
}

static void take_as_infra(struct discovery *discovery, struct container *infra)
{
    struct store store = store_of_host(discovery, infra->owner_uid);
    AUTO_FREE char *path = xasprintf("%s/config.json", infra->paths.directory);
    json_auto_t *spec = store_read_json(&store, path, spec_members);
    infra->is_pause = true;
    string_replace(&infra->pod, json_text(spec, "hostname") ?: infra->name);
    string_replace(&infra->short_name, infra->name);
}

/* Members know their pod by its infra container's id. Quadlet and --infra-name choose its name. */
static void name_pods(struct discovery *discovery)
{
    VEC_FOREACH (member, discovery->found) {
        if (member->is_pause || !member->pod || !text_equal(member->runtime, "podman"))
            continue;
        VEC_FOREACH (infra, discovery->found) {
            if (infra->owner_uid != member->owner_uid || !text_equal(infra->runtime, "podman") ||
                !text_equal(infra->id, member->pod))
                continue;
            if (!infra->is_pause)
                take_as_infra(discovery, infra);
            string_replace(&member->pod, infra->pod);
            break;
        }
    }
}

static void discover(struct discovery *discovery)
{
    scan_usual_storage(discovery);
    VEC_FOREACH (process, &discovery->processes)
        if (text_equal(process->comm, "conmon"))
            scan_from_monitor(discovery, process);
    name_pods(discovery);
    podman_read_endings(discovery);
}

DEFINE_RUNTIME(podman) = {
    .name = "podman",
    .other_name = "crio",
    .order = ORDER_MANAGER,
    .process = "conmon",
    .discover = discover,
    .read_details = podman_read_details,
    .read_layers = podman_read_layers,
    .read_health = podman_read_health,
};
