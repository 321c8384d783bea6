#include "runtime/details.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "runtime/runtime.h"

#define TERMINATION_MESSAGE_MAX (4 * KIB) /* as the kubelet has it */

/* The readers of state files note their failures in a discovery. */
struct reading {
    struct container_list notes;
    struct discovery discovery;
    struct store store;
};

/* A user's daemon is left out: in its mount namespace, that user can put anything anywhere. */
static pid_t daemon_view_of(const struct container *container)
{
    return container->owner_uid ? 0 : container->paths.view;
}

static int open_daemon_view(const struct host *host, const struct container *container)
{
    pid_t view = daemon_view_of(container);
    return view ? file_open(host->proc_fd, short_text_of("%d/root", view).text, O_PATH) : -ENOENT;
}

pid_t container_view_pid(const struct host *host, const struct container *container)
{
    AUTO_CLOSE int fd = open_daemon_view(host, container);
    return fd >= 0 ? daemon_view_of(container) : host->view;
}

int container_open_view(const struct host *host, const struct container *container)
{
    int fd = open_daemon_view(host, container);
    return fd >= 0 ? fd : file_open(host->root_fd, ".", O_PATH);
}

static void reading_open(struct reading *reading, const struct host *host,
                         const struct container *container)
{
    reading->discovery =
        (struct discovery){.host = host, .found = &reading->notes, .checks_owner = true};
    reading->store = store_of_host(&reading->discovery, container->owner_uid);
    reading->store.root_fd = container_open_view(host, container);
}

static void reading_close(struct reading *reading)
{
    store_close(&reading->store);
    VEC_FREE(&reading->discovery.allowances);
}

static const struct error *first_failure(const struct reading *reading)
{
    const struct container_list *notes = &reading->notes;
    return notes->problem.status ? &notes->problem : notes->damage.status ? &notes->damage : NULL;
}

static int fail_reading(const struct reading *reading, const struct container *container,
                        struct error *err)
{
    if (!first_failure(reading))
        return error_set(err, STATUS_NO_TARGET, "%s has no record of %s; it may have been removed",
                         container->runtime, container->name);
    if (err)
        *err = *first_failure(reading);
    return -EIO;
}

bool container_has_details(const struct container *container)
{
    const struct runtime *runtime = runtime_named(container->runtime);
    return runtime && runtime->read_details;
}

/* The kubelet mounts PODS/UID/containers/NAME/RANDOM where the pod's spec asks for that file. */
static void read_termination_message(const struct store *store, const struct container *container,
                                     struct container_details *details)
{
    AUTO_FREE char *mark = xasprintf("/containers/%s/", container->short_name ?: "");
    AUTO_BUFFER struct buffer text = {0};
    VEC_FOREACH (volume, &details->volumes) {
        const char *pods = volume->source ? strstr(volume->source, "/pods/") : NULL;
        const char *name = text_after(pods ? strchr(pods + strlen("/pods/"), '/') : NULL, mark);
        if (name && !strchr(name, '/') &&
            store_read_end(store, volume->source, TERMINATION_MESSAGE_MAX, &text) && text.length)
            string_replace(&details->termination_message, text.data);
    }
}

static int read_details(struct reading *reading, const struct container *container,
                        struct container_details *details, struct error *err)
{
    if (!container_has_details(container))
        return error_set(err, STATUS_CANNOT_MEASURE, "%s keeps no record of how %s was started",
                         container->runtime, container->name);
    if (!runtime_named(container->runtime)->read_details(&reading->store, container, details))
        return fail_reading(reading, container, err);
    if (container->paths.pod_log && !container->owner_uid && !container_is_live(container))
        read_termination_message(&reading->store, container, details);
    details->has_user_namespace |= container->owner_uid != 0;
    return 0;
}

int container_read_details(const struct host *host, const struct container *container,
                           struct container_details *details, struct error *err)
{
    AUTO(reading_close) struct reading reading = {0};
    reading_open(&reading, host, container);
    return read_details(&reading, container, details, err);
}

int container_read_layers(const struct host *host, const struct container *container,
                          struct container_details *details, struct error *err)
{
    AUTO(reading_close) struct reading reading = {0};
    reading_open(&reading, host, container);
    int result = read_details(&reading, container, details, err);
    if (result < 0)
        return result;
    bool is_known_driver =
        runtime_named(container->runtime)->read_layers(&reading.store, container, details);
    if (!is_known_driver)
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "cgdbg cannot read the layers of %s, which has the storage driver '%s'; "
                         "use the runtime's cp or diff",
                         container->name, details->storage_driver ?: "?");
    return details->layers.count && !first_failure(&reading)
               ? 0
               : fail_reading(&reading, container, err);
}

void container_details_free(struct container_details *details)
{
    free(details->log.path);
    free(details->log.driver);
    free(details->termination_message);
    string_list_free(&details->arguments);
    string_list_free(&details->environment);
    free(details->working_directory);
    free(details->hostname);
    VEC_FOREACH (volume, &details->volumes) {
        free(volume->source);
        free(volume->destination);
        free(volume->subpath);
    }
    VEC_FREE(&details->volumes);
    string_list_free(&details->layers);
    free(details->storage);
    free(details->storage_driver);
    *details = (struct container_details){0};
}

static void take_overlay(const struct store *store, const char *directory, const char *layer,
                         struct container_details *details)
{
    AUTO_FREE char *path = xasprintf("%s/%s/lower", directory, layer);
    AUTO_BUFFER struct buffer lower = {0};
    VEC_PUSH(&details->layers, xasprintf("%s/%s/diff", directory, layer));
    if (!store_read(store, path, &lower))
        return;
    for (char *cursor = lower.data, *link; (link = strsep(&cursor, ":\n"));)
        if (*link)
            VEC_PUSH(&details->layers, xasprintf("%s/%s", directory, link));
}

bool details_take_graph_layers(const struct store *store, const char *layer,
                               struct container_details *details)
{
    const char *driver = details->storage_driver ?: "";
    AUTO_FREE char *directory = xasprintf("%s/%s", details->storage, driver);
    if (text_list_has("overlay overlay2", " ", driver))
        take_overlay(store, directory, layer, details);
    else if (text_equal(driver, "vfs"))
        VEC_PUSH(&details->layers, xasprintf("%s/dir/%s", directory, layer));
    else if (text_equal(driver, "btrfs"))
        VEC_PUSH(&details->layers, xasprintf("%s/subvolumes/%s", directory, layer));
    return details->layers.count > 0;
}

/* The recorded start can be later than the run's first lines, so it is only the second choice. */
void details_take_run_beginning(const struct store *store, const struct container *container,
                                const char *path, struct container_details *details)
{
    if (container->paths.pod_log)
        return;
    struct figure written = store_modified_usec(store, path);
    /* Copying the engine's directory makes its files newer than the run. */
    bool is_too_new = figure_is_known(container->started_usec) && !container->start_error &&
                      written.value > container->started_usec.value + USEC_PER_SEC;
    if (container->is_seen_ending && written.value > container->finished_usec.value) {
        details->next_run_began_usec = written;
        is_too_new = true;
    }
    details->run_began_usec =
        figure_is_known(written) && !is_too_new
            ? written
            : figure_subtract(container->started_usec, figure_of(100 * USEC_PER_MSEC));
}

bool health_is_configured(const json_t *settings)
{
    const json_t *words = json_object_get(settings, "Test");
    return text_after(json_string_value(json_array_get(words, 0)), "CMD");
}

void health_take_results(struct health *health, const json_t *results)
{
    const json_t *log = json_object_get(results, "Log");
    const json_t *last = json_array_get(log, json_array_size(log) - 1);
    const char *status = json_text(results, "Status");
    string_replace(&health->status, text_equal(status, "none") ? NULL : status);
    string_replace(&health->output, json_text(last, "Output"));
    health->failing_streak = json_figure(results, "FailingStreak");
    health->exit_status = json_figure(last, "ExitCode");
    health->checked_usec = json_time(last, "End");
}

void health_take_command(struct health *health, const json_t *settings)
{
    struct buffer command = {0};
    const json_t *words = json_object_get(settings, "Test");
    /* The first word is CMD or CMD-SHELL. */
    for (size_t i = 1; i < json_array_size(words); i++)
        buffer_join(&command, " ", json_string_value(json_array_get(words, i)) ?: "");
    free(health->command);
    health->command = command.data;
}

int container_read_health(const struct host *host, const struct container *container,
                          bool *daemon_hangs, struct health *health, struct error *err)
{
    if (!container->has_health_check || !container_is_live(container))
        return 0;
    AUTO(reading_close) struct reading reading = {0};
    reading_open(&reading, host, container);
    reading.discovery.daemon_hangs = *daemon_hangs;
    bool is_read =
        runtime_named(container->runtime)->read_health(&reading.store, container, health);
    *daemon_hangs = reading.discovery.daemon_hangs;
    if (is_read && !first_failure(&reading))
        return 0;
    health_free(health);
    return fail_reading(&reading, container, err);
}

void health_free(struct health *health)
{
    free(health->status);
    free(health->command);
    free(health->output);
    *health = (struct health){0};
}
