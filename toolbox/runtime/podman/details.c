/* A Podman or CRI-O container's log, volumes, layers and health. */
#include "base/alloc.h"
#include "base/text.h"
#include "runtime/podman/podman.h"

static json_t *read_settings(const struct store *store, const struct container *container)
{
    AUTO_FREE char *graph_root = podman_graph_root(container, NULL);
    AUTO_BUFFER struct buffer reply = {0};
    struct reply_reader reader = {.reply = &reply};
    if (!text_equal(container->runtime, "podman") || !graph_root ||
        !podman_read_database(store, graph_root, container->id, &reply) ||
        !reply_take_text(&reader))
        return NULL;
    return json_loads(reply_take_text(&reader) ?: "", JSON_DECODE_INT_AS_REAL, NULL);
}

static void take_log(const struct container *container, const json_t *settings,
                     struct log_source *log)
{
    log->driver = xstrdup(json_text(settings, "logDriver") ?: "k8s-file");
    if (text_equal(log->driver, "journald")) {
        log->format = LOG_JOURNAL;
        log->path = xasprintf("CONTAINER_ID_FULL=%s", container->id);
    } else if (text_list_has("k8s-file json-file", " ", log->driver)) {
        /* Podman's json-file is only another name for it. */
        log->format = LOG_CRI;
        log->path = copy_of(container->paths.pod_log ?: json_text(settings, "logPath"))
                        ?: xasprintf("%s/ctr.log", container->paths.directory);
    }
}

/* Until its first start, a container's named volumes are not in its spec. */
static void take_named_volumes(const struct container *container, const json_t *settings,
                               struct container_details *details)
{
    AUTO_FREE char *graph_root = podman_graph_root(container, NULL);
    const json_t *volumes = json_object_get(settings, "namedVolumes");
    for (size_t i = 0; graph_root && i < json_array_size(volumes); i++) {
        const json_t *volume = json_array_get(volumes, i);
        if (json_text(volume, "volumeName") && json_text(volume, "dest"))
            VEC_PUSH(&details->volumes,
                     {xasprintf("%s/volumes/%s/_data", graph_root, json_text(volume, "volumeName")),
                      json_copy_text(volume, "dest"), NULL});
    }
}

bool podman_read_details(const struct store *store, const struct container *container,
                         struct container_details *details)
{
    AUTO_FREE char *path = xasprintf("%s/config.json", container->paths.directory);
    json_auto_t *spec = store_read_json(store, path, spec_detail_members);
    json_auto_t *settings = read_settings(store, container);
    details_take_spec(details, spec ?: json_object_get(settings, "spec"));
    if (!spec)
        take_named_volumes(container, settings, details);
    take_log(container, settings, &details->log);
    details_take_run_beginning(store, container, path, details);
    if (json_text(settings, "rootfs"))
        details->storage_driver = xstrdup("--rootfs");
    return spec || settings;
}

bool podman_read_layers(const struct store *store, const struct container *container,
                        struct container_details *details)
{
    if (details->storage_driver)
        return false;
    details->storage = podman_graph_root(container, &details->storage_driver);
    return !details->storage || !container->paths.layer ||
           details_take_graph_layers(store, container->paths.layer, details);
}

bool podman_read_health(const struct store *store, const struct container *container,
                        struct health *health)
{
    json_auto_t *settings = read_settings(store, container);
    const char *elsewhere = json_text(settings, "healthLogDestination");
    AUTO_FREE char *path =
        text_after(elsewhere, "/")
            ? xasprintf("%s/%s-healthcheck.log", elsewhere, container->id)
            : xasprintf("%s/../healthcheck.log", container->paths.run_directory ?: "/nonexistent");
    json_auto_t *results = store_read_json(store, path, NULL);
    health_take_command(health, json_object_get(settings, "healthcheck"));
    health_take_results(health, results);
    if (!health->status)
        error_record(&store->discovery->found->problem, STATUS_CANNOT_MEASURE, 0,
                     "Podman has recorded no health check in %s", path);
    return health->status != NULL;
}
