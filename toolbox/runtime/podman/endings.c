/* How containers ended: Podman has that in its database, and CRI-O in a file for each. */
#include <signal.h>

#include "base/alloc.h"
#include "base/signals.h"
#include "base/text.h"
#include "runtime/podman/podman.h"

enum podman_state {
    PODMAN_CONFIGURED = 1,
    PODMAN_CREATED = 2,
    PODMAN_STOPPED = 4,
    PODMAN_EXITED = 6,
};

static void mark_stopped(struct container *container)
{
    container->state = CONTAINER_EXITED;
    container->last_host_pid = container->host_pid;
    container->host_pid = 0;
    container->never_started = !figure_is_known(container->started_usec);
}

/* restartPolicyMatch stays set after the last restart that the policy allows. */
static bool will_restart(const struct container *container, const json_t *settings,
                         const json_t *state)
{
    uint64_t retries = json_figure(settings, "restart_retries").value;
    if (container->was_stopped || !json_figure(state, "restartPolicyMatch").value)
        return false;
    return !text_equal(json_text(settings, "restart_policy"), "on-failure") ||
           (container->exit_status.value > 0 && (!retries || container->restarts.value < retries));
}

/* conmon writes this file. The database learns of it only when some Podman command runs. */
static void read_exit_file(const struct store *store, struct container *container)
{
    AUTO_FREE char *path =
        store->owner ? xasprintf("/run/user/%u/libpod/tmp/exits/%s", store->owner, container->id)
                     : xasprintf("/run/libpod/exits/%s", container->id);
    AUTO_BUFFER struct buffer text = {0};
    if (!store_read(store, path, &text) || !figure_is_known(figure_parse(text.data)))
        return;
    mark_stopped(container);
    container->exit_status = figure_parse(text.data);
    container->finished_usec = store_modified_usec(store, path);
}

static void take_podman_state(const struct store *store, const char *settings_text,
                              const char *state_text, struct container *container)
{
    static const struct json_member members[] = {{.key = "createdTime"},
                                                 {.key = "healthcheck"},
                                                 {.key = "restart_policy"},
                                                 {.key = "restart_retries"},
                                                 {0}};
    json_auto_t *settings = state_json_select(settings_text, members);
    json_auto_t *state = json_loads(state_text, JSON_DECODE_INT_AS_REAL, NULL);
    if (!state)
        return;
    container->has_health_check = health_is_configured(json_object_get(settings, "healthcheck"));
    container->created_usec = json_time(settings, "createdTime");
    container->started_usec = json_time(state, "startedTime");
    container->finished_usec = json_time(state, "finishedTime");
    /* Go leaves out the members that are 0 or false. */
    container->restarts = figure_or_zero(json_figure(state, "restartCount"));
    container->was_stopped = json_figure(state, "stoppedByUser").value;
    string_replace(&container->paths.run_directory, json_text(state, "runDir"));

    uint64_t phase = json_figure(state, "state").value;
    bool has_ended = phase == PODMAN_STOPPED || phase == PODMAN_EXITED;
    if (container_is_running_now(store->discovery->host, container))
        return;
    if (!has_ended && phase != PODMAN_CONFIGURED && phase != PODMAN_CREATED) {
        read_exit_file(store, container);
        return;
    }
    mark_stopped(container);
    container->start_error = json_copy_text(state, "error");
    if (!has_ended)
        return;
    container->exit_status =
        json_object_get(state, "exitCode") ? json_figure(state, "exitCode") : figure_of(0);
    /* Depending on its conmon and its cgroups, Podman may not learn of an OOM kill. */
    container->oom_killed = json_figure(state, "oomKilled");
    if (container->exit_status.value != (uint64_t)status_of_signal(SIGKILL))
        container->oom_killed = figure_or_zero(container->oom_killed);
    if (will_restart(container, settings, state))
        container->state = CONTAINER_RESTARTING;
}

static void read_podman_database(struct discovery *discovery, const struct container *member,
                                 struct string_list *done)
{
    AUTO_FREE char *graph_root = podman_graph_root(member, NULL);
    AUTO_FREE char *mark = xasprintf("%u %s", member->owner_uid, graph_root ?: "");
    if (!graph_root || string_list_contains(done, mark))
        return;
    string_list_add(done, mark);
    struct store store = store_of_host(discovery, member->owner_uid);
    AUTO_BUFFER struct buffer reply = {0};
    struct reply_reader reader = {.reply = &reply};
    if (!podman_read_database(&store, graph_root, NULL, &reply))
        return;
    for (const char *id; (id = reply_take_text(&reader));) {
        const char *settings = reply_take_text(&reader);
        const char *state = reply_take_text(&reader) ?: "";
        VEC_FOREACH (container, discovery->found)
            if (text_equal(container->id, id) && container->owner_uid == store.owner &&
                text_equal(container->runtime, "podman"))
                take_podman_state(&store, settings, state, container);
    }
}

/* CRI-O marks a stopped pod with a file, since a pod need not have a process. */
static bool is_crio_pod_running(const struct store *store, const struct container *container,
                                const json_t *state)
{
    const char *pod =
        json_text(json_object_get(state, "annotations"), "io.kubernetes.cri-o.SandboxID");
    AUTO_FREE char *directory =
        xasprintf("%s/../../%s/userdata", container->paths.directory, pod ?: "");
    AUTO(string_list_free) struct string_list names = {0};
    if (pod)
        store_list(store, directory, &names);
    return names.count > 0 && !string_list_contains(&names, "stopped");
}

static void read_crio_state(struct discovery *discovery, struct container *container)
{
    struct store store = store_of_host(discovery, container->owner_uid);
    AUTO_FREE char *path = xasprintf("%s/state.json", container->paths.directory);
    json_auto_t *state = store_read_json(&store, path, NULL);
    container->created_usec = json_time(state, "created");
    container->started_usec = json_time(state, "started");
    container->pod_is_running = is_crio_pod_running(&store, container, state);
    if (!text_equal(json_text(state, "status"), "stopped") && !json_text(state, "error"))
        return;
    mark_stopped(container);
    container->last_host_pid = json_pid(state, "initPid");
    container->finished_usec = json_time(state, "finished");
    container->exit_status = json_figure(state, "exitCode");
    container->oom_killed = figure_or_zero(json_figure(state, "oomKilled"));
    container->start_error = json_copy_text(state, "error");
}

static bool may_be_wanted(const char *wanted, const struct container *container)
{
    return !wanted || strstr(container->name, wanted) || strstr(container->id, wanted) ||
           (container->pod && strstr(container->pod, wanted));
}

void podman_read_endings(struct discovery *discovery)
{
    AUTO(string_list_free) struct string_list done = {0};
    VEC_FOREACH (container, discovery->found) {
        if (text_equal(container->runtime, "podman") && may_be_wanted(discovery->wanted, container))
            read_podman_database(discovery, container, &done);
        else if (text_equal(container->runtime, "crio") &&
                 may_be_wanted(discovery->wanted, container) &&
                 !container_is_running_now(discovery->host, container))
            read_crio_state(discovery, container);
    }
}
