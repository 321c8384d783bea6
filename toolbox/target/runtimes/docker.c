/* Docker keeps DATA_ROOT/containers/ID/config.v2.json, and runc's state under its exec root. */
#include "target/runtimes/runtime.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

static enum container_state state_of(const json_t *state)
{
    /* A restarting or paused container counts as Running too. */
    if (json_is_true(json_object_get(state, "Restarting")))
        return CONTAINER_RESTARTING;
    if (!json_is_true(json_object_get(state, "Running")))
        return CONTAINER_EXITED;
    return json_is_true(json_object_get(state, "Paused")) ? CONTAINER_PAUSED : CONTAINER_RUNNING;
}

static bool is_known(const struct container_list *list, const char *id)
{
    VEC_FOREACH (container, list)
        if (text_equal(container->id, id))
            return true;
    return false;
}

static void read_container(struct discovery *discovery, const char *folder, const char *runc_root,
                           const char *id)
{
    AUTO_FREE char *path = xasprintf("%s/%s/config.v2.json", folder, id);
    json_auto_t *config = discovery_read_json(discovery, path);
    const char *name = json_string_value(json_object_get(config, "Name"));
    if (!name)
        return;
    const json_t *state = json_object_get(config, "State");
    struct container container = {
        .name = xstrdup(text_after(name, "/") ?: name),
        .id = xstrdup(id),
        .runtime = "docker",
        .image = json_copy_text(json_object_get(config, "Config"), "Image"),
        .state = state_of(state),
        .host_pid = json_pid(state, "Pid"),
    };
    /* Docker's file outlives a crash or a reboot; runc's adds the start time that shows it. */
    if (container_is_live(&container))
        runc_read_state(discovery, runc_root, &container);
    VEC_PUSH(discovery->found, container);
}

static char *root_setting(const struct discovery *discovery, const struct runtime_process *daemon,
                          const json_t *settings, const char *flag, const char *fallback)
{
    char *path = daemon ? runtime_process_path(discovery, daemon, flag) : NULL;
    return path ?: json_copy_text(settings, flag + strlen("--")) ?: xstrdup(fallback);
}

/* `daemon` is NULL for the default installation, whose containers can outlive their daemon. */
static void scan_installation(struct discovery *discovery, const struct runtime_process *daemon)
{
    AUTO_FREE char *settings_path =
        root_setting(discovery, daemon, NULL, "--config-file", "/etc/docker/daemon.json");
    json_auto_t *settings = discovery_read_json(discovery, settings_path);
    AUTO_FREE char *data_root =
        root_setting(discovery, daemon, settings, "--data-root", "/var/lib/docker");
    AUTO_FREE char *exec_root =
        root_setting(discovery, daemon, settings, "--exec-root", "/var/run/docker");

    AUTO_FREE char *folder = xasprintf("%s/containers", data_root);
    AUTO_FREE char *runc_root = xasprintf("%s/runtime-runc/moby", exec_root);
    AUTO(string_list_free) struct string_list ids = {0};
    discovery_list(discovery, folder, &ids);
    VEC_FOREACH (id, &ids)
        if (!is_known(discovery->found, *id))
            read_container(discovery, folder, runc_root, *id);
}

void docker_discover(struct discovery *discovery)
{
    VEC_FOREACH (process, &discovery->processes)
        if (text_equal(process->comm, "dockerd"))
            scan_installation(discovery, process);
    scan_installation(discovery, NULL);
}
