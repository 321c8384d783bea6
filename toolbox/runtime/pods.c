/* What Kubernetes adds to a runtime's containers: pods, a container for each run, and back-off. */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "runtime/runtime.h"

/* The kubelet waits five minutes at most before a restart. */
#define BACK_OFF_MAX_USEC (360 * USEC_PER_SEC)

void container_take_pod_log(struct container *container, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *digits = slash ? slash + 1 : "";
    uint64_t run;
    if (scan_u64(&digits, &run) == 0 && text_equal(digits, ".log"))
        container->restarts = figure_of(run);
    string_replace(&container->paths.pod_log, path);
}

/* A NULL key is one that the runtime does not write. */
static const struct pod_keys {
    const char *pod, *namespace, *name, *kind, *image, *restarts, *log;
} keys_of[] = {
    [POD_OF_CONTAINERD] = {.pod = "io.kubernetes.cri.sandbox-name",
                           .namespace = "io.kubernetes.cri.sandbox-namespace",
                           .name = "io.kubernetes.cri.container-name",
                           .kind = "io.kubernetes.cri.container-type",
                           .image = "io.kubernetes.cri.image-name"},
    [POD_OF_CRIO] = {.pod = "io.kubernetes.pod.name",
                     .namespace = "io.kubernetes.pod.namespace",
                     .name = "io.kubernetes.container.name",
                     .kind = "io.kubernetes.cri-o.ContainerType",
                     .image = "io.kubernetes.cri-o.ImageName",
                     .restarts = "io.kubernetes.container.restartCount",
                     .log = "io.kubernetes.cri-o.LogPath"},
    [POD_OF_DOCKER] = {.pod = "io.kubernetes.pod.name",
                       .namespace = "io.kubernetes.pod.namespace",
                       .name = "io.kubernetes.container.name",
                       .kind = "io.kubernetes.docker.type",
                       .restarts = "annotation.io.kubernetes.container.restartCount",
                       .log = "io.kubernetes.container.logpath"},
};

static const char *label(const json_t *labels, const char *key)
{
    return key ? json_text(labels, key) : NULL;
}

void container_take_pod(struct container *container, enum pod_source source, const json_t *labels)
{
    const struct pod_keys *keys = &keys_of[source];
    const char *pod = label(labels, keys->pod), *kind = label(labels, keys->kind),
               *name = label(labels, keys->name);
    if (!pod)
        return;
    container->is_pause = text_equal(kind, "sandbox") || text_equal(kind, "podsandbox");
    string_replace(&container->pod, pod);
    string_replace(&container->namespace, label(labels, keys->namespace));
    string_replace(&container->short_name, container->is_pause || !name ? "POD" : name);
    free(container->name);
    container->name = xasprintf("%s/%s", pod, container->short_name);

    if (label(labels, keys->image))
        string_replace(&container->image, label(labels, keys->image));
    if (label(labels, keys->restarts))
        container->restarts = figure_parse(label(labels, keys->restarts));
    if (label(labels, keys->log) && !container->is_pause)
        container_take_pod_log(container, label(labels, keys->log));
}

/* The length of ".../NAMESPACE_POD_UID" in ".../NAMESPACE_POD_UID/NAME/RESTARTS.log"; 0 if none. */
static size_t pod_directory_length(const struct container *container)
{
    const char *path = container->paths.pod_log;
    const char *last = path ? strrchr(path, '/') : NULL;
    const char *end = last ? memrchr(path, '/', (size_t)(last - path)) : NULL;
    return end ? (size_t)(end - path) : 0;
}

/* A StatefulSet gives a new pod the name of an old one. */
static bool is_in_same_pod(const struct container *a, const struct container *b)
{
    size_t length = pod_directory_length(a);
    return length && length == pod_directory_length(b) &&
           strncmp(a->paths.pod_log, b->paths.pod_log, length) == 0;
}

static bool is_later_run(const struct container *later, const struct container *stopped)
{
    if (!container_is_same(later, stopped))
        return false;
    if (container_is_live(later))
        return true;
    return is_in_same_pod(later, stopped) ? later->restarts.value > stopped->restarts.value
                                          : later->created_usec.value > stopped->created_usec.value;
}

static struct container *copy_ending(const struct container *run)
{
    struct container *copy = xcalloc(1, sizeof(*copy));
    *copy = (struct container){
        .name = xstrdup(run->name),
        .id = copy_of(run->id),
        .runtime = run->runtime,
        .pod = copy_of(run->pod),
        .namespace = copy_of(run->namespace),
        .short_name = copy_of(run->short_name),
        .command = copy_of(run->command),
        .owner_uid = run->owner_uid,
        .paths = {.view = run->paths.view,
                  .directory = copy_of(run->paths.directory),
                  .layer = copy_of(run->paths.layer),
                  .pod_log = copy_of(run->paths.pod_log)},
        .created_usec = run->created_usec,
        .started_usec = run->started_usec,
        .finished_usec = run->finished_usec,
        .restarts = run->restarts,
        .exit_status = run->exit_status,
        .oom_killed = run->oom_killed,
        .start_error = copy_of(run->start_error),
        .never_started = run->never_started,
        .last_host_pid = run->last_host_pid,
        .is_earlier_run = true,
    };
    return copy;
}

/* Each start adds a file to the log directory of that container. */
static bool has_sibling_started_since(struct discovery *discovery, const struct container *finished)
{
    struct store store = store_of_host(discovery, finished->owner_uid);
    size_t length = pod_directory_length(finished);
    AUTO_FREE char *pod = xstrndup(finished->paths.pod_log ?: "", length);
    AUTO(string_list_free) struct string_list names = {0};
    store_list(&store, pod, &names);
    VEC_FOREACH (name, &names) {
        AUTO_FREE char *path = xasprintf("%s/%s", pod, *name);
        if (!text_equal(*name, finished->short_name) &&
            store_modified_usec(&store, path).value > finished->finished_usec.value)
            return true;
    }
    return false;
}

/*
 * No file on the node has the restart policy. But the first restart comes at once, and the kubelet
 * stops a pod that has nothing left to run. After status 0, an init container is followed by
 * another container, and one that has succeeded at last stays down.
 */
static bool is_in_back_off(struct discovery *discovery, const struct container *stopped)
{
    if (!stopped->pod_is_running || stopped->is_earlier_run || stopped->restarts.value == 0)
        return false;
    if (figure_to_double(stopped->exit_status) != 0)
        return true;
    return !(stopped->previous && stopped->previous->exit_status.value > 0) &&
           stopped->finished_usec.value + BACK_OFF_MAX_USEC > realtime_usec() &&
           !has_sibling_started_since(discovery, stopped);
}

void pods_link_runs(struct discovery *discovery)
{
    VEC_FOREACH (stopped, discovery->found) {
        if (container_is_live(stopped) || !stopped->pod || !stopped->namespace)
            continue;
        VEC_FOREACH (later, discovery->found) {
            if (!is_later_run(later, stopped))
                continue;
            stopped->is_earlier_run = true;
            if (!later->previous && is_in_same_pod(later, stopped) &&
                later->restarts.value == stopped->restarts.value + 1)
                later->previous = copy_ending(stopped);
        }
    }
    VEC_FOREACH (stopped, discovery->found)
        if (stopped->state == CONTAINER_EXITED && is_in_back_off(discovery, stopped))
            stopped->state = CONTAINER_RESTARTING;
}
