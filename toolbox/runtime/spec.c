/* What the OCI runtime specification's config.json says, whichever engine wrote it. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"
#include "kernel/procfs.h"
#include "runtime/runtime.h"

const struct json_member spec_members[] = {
    {"process", (const struct json_member[]){{.key = "args"}, {.key = "user"}, {0}}},
    {"linux", (const struct json_member[]){{.key = "cgroupsPath"}, {0}}},
    {.key = "annotations"},
    {.key = "hostname"},
    {0},
};

const struct json_member spec_detail_members[] = {
    {"process", (const struct json_member[]){{.key = "args"}, {.key = "env"}, {.key = "cwd"}, {0}}},
    {"linux", (const struct json_member[]){{.key = "uidMappings"}, {0}}},
    {.key = "mounts"},
    {.key = "annotations"},
    {.key = "hostname"},
    {0},
};

void details_take_spec(struct container_details *details, const json_t *spec)
{
    const json_t *process = json_object_get(spec, "process");
    json_copy_texts(process, "args", &details->arguments);
    json_copy_texts(process, "env", &details->environment);
    details->working_directory = json_copy_text(process, "cwd");
    details->hostname = json_copy_text(spec, "hostname");
    details->has_user_namespace =
        json_array_size(json_object_get(json_object_get(spec, "linux"), "uidMappings")) > 0;
    const json_t *mounts = json_object_get(spec, "mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        /* Only a bind mount has a path as its source. */
        if (text_after(json_text(mount, "source"), "/") && json_text(mount, "destination"))
            VEC_PUSH(&details->volumes,
                     {json_copy_text(mount, "source"), json_copy_text(mount, "destination"), NULL});
    }
}

void container_take_arguments(struct container *container, const json_t *arguments)
{
    struct buffer command = {0};
    buffer_add_text(&command, container->command ?: "");
    for (size_t i = 0; i < json_array_size(arguments); i++)
        buffer_join(&command, " ", json_string_value(json_array_get(arguments, i)) ?: "");
    string_replace(&container->command, command.length ? command.data : NULL);
    buffer_free(&command);
}

void container_take_spec(struct container *container, const json_t *spec)
{
    const json_t *process = json_object_get(spec, "process");
    container_take_arguments(container, json_object_get(process, "args"));
    struct figure uid = json_figure(json_object_get(process, "user"), "uid");
    if (figure_is_known(uid) && !container->user)
        container->user = xasprintf("%u", (unsigned)uid.value);
    /* The other form, SLICE:PREFIX:ID, gives a cgroup that is known by the id in its name. */
    const char *cgroup = json_text(json_object_get(spec, "linux"), "cgroupsPath");
    if (cgroup && cgroup[0] == '/')
        string_list_add(&container->recorded_cgroups, cgroup);
}

static int read_command(void *pid_fd, struct buffer *reply)
{
    return file_read(*(int *)pid_fd, "cmdline", SMALL_FILE_MAX, reply);
}

static const char *sandbox_of_program(const char *program)
{
    static const char *const hypervisors[] = {"qemu-", "cloud-hypervisor", "firecracker",
                                              "stratovirt", "containerd-shim-kata"};
    const char *name = strrchr(program, '/') ? strrchr(program, '/') + 1 : program;
    for (size_t i = 0; i < ARRAY_LENGTH(hypervisors); i++)
        if (text_after(name, hypervisors[i]))
            return "Kata";
    return text_after(name, "runsc") ? "gVisor" : NULL;
}

void container_detect_sandbox(const struct host *host, struct container *container,
                              const char *handler)
{
    if (!handler)
        return;
    const char *name = strrchr(handler, '/') ? strrchr(handler, '/') + 1 : handler;
    if (strstr(name, "runc") || strstr(name, "crun"))
        return;
    if (strstr(name, "runsc") || strstr(name, "gvisor"))
        container->sandbox = "gVisor";
    else if (strstr(name, "kata"))
        container->sandbox = "Kata";

    /* The operator chooses a handler's name, so the process has the last word. */
    AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, container->host_pid);
    AUTO_BUFFER struct buffer command = {0};
    struct proc_stat stat;
    if (pid_fd < 0 || proc_stat_read(pid_fd, &stat) < 0 ||
        worker_run_one(read_command, &pid_fd, host->timeout_usec, &command) < 0 ||
        !sandbox_of_program(buffer_text(&command)))
        return;
    container->sandbox = sandbox_of_program(buffer_text(&command));
    /* A pod's sandbox is in none of its containers' cgroups, so that test would call them dead. */
    container->start_ticks = container->start_ticks ?: stat.start_ticks;
}
