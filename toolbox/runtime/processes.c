#include "runtime/runtime.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "kernel/procfs.h"

static const char *const runtime_names[] = {"dockerd", "conmon", "runc", "crun"};

static const char *runtime_name(const char *comm)
{
    for (size_t i = 0; i < ARRAY_LENGTH(runtime_names); i++)
        if (text_equal(comm, runtime_names[i]))
            return runtime_names[i];
    return NULL;
}

/*
 * Any process can call itself dockerd. One inside a container is ignored, and any other speaks only
 * for its own user.
 */
bool runtime_process_confirm(const struct discovery *discovery, struct runtime_process *process)
{
    AUTO_CLOSE int pid_fd = proc_open(discovery->host->proc_fd, process->pid);
    struct proc_status status;
    if (pid_fd < 0 || proc_status_read(pid_fd, &status) < 0 || status.pid_levels != 1)
        return false;
    process->uid = status.uid;
    return true;
}

static int read_arguments(void *context, size_t job, struct buffer *reply)
{
    const struct discovery *discovery = context;
    struct short_text path = short_text_of("%d/cmdline", discovery->processes.items[job].pid);
    return file_read(discovery->host->proc_fd, path.text, SMALL_FILE_MAX, reply);
}

static void store_arguments(void *context, size_t job, int result, const struct buffer *reply)
{
    struct discovery *discovery = context;
    struct runtime_process *process = &discovery->processes.items[job];
    if (result == 0)
        proc_split_words(reply, &process->arguments);
    else if (!errno_is_gone(result) && process->uid == 0)
        discovery_note_problem(discovery, result,
                               short_text_of("/proc/%d/cmdline", process->pid).text);
}

void runtime_processes_scan(struct discovery *discovery)
{
    int proc_fd = discovery->host->proc_fd;
    AUTO(pid_list_free) struct pid_list pids = {0};
    AUTO_BUFFER struct buffer comm = {0};
    discovery_note_problem(discovery, proc_list_programs(proc_fd, &pids), "/proc");
    VEC_FOREACH (pid, &pids) {
        if (file_read_record(proc_fd, short_text_of("%d/comm", *pid).text, &comm) < 0 ||
            comm.length == 0)
            continue;
        buffer_set_length(&comm, comm.length - 1);
        struct runtime_process process = {.pid = *pid, .comm = runtime_name(comm.data)};
        if (process.comm && runtime_process_confirm(discovery, &process))
            VEC_PUSH(&discovery->processes, process);
        /* The kernel cuts a name to 15 characters. */
        if (text_equal(comm.data, "containerd-shim"))
            VEC_PUSH(&discovery->shims, *pid);
    }
    int result = worker_run_batch(&(struct worker_batch){
        .job_count = discovery->processes.count,
        .timeout_usec = discovery->host->timeout_usec,
        .context = discovery,
        .run = read_arguments,
        .collect = store_arguments,
    });
    discovery_note_problem(discovery, result, "the runtimes' arguments");
}

void runtime_processes_free(struct discovery *discovery)
{
    VEC_FOREACH (process, &discovery->processes)
        string_list_free(&process->arguments);
    VEC_FREE(&discovery->processes);
    pid_list_free(&discovery->shims);
}

const char *runtime_process_argument(const struct runtime_process *process, const char *flag)
{
    const struct string_list *arguments = &process->arguments;
    for (size_t i = 1; i < arguments->count; i++) {
        const char *rest = text_after(arguments->items[i], flag);
        if (rest && *rest == '=')
            return rest + 1;
        if (rest && !*rest && i + 1 < arguments->count)
            return arguments->items[i + 1];
    }
    return NULL;
}

char *runtime_process_path(const struct discovery *discovery, const struct runtime_process *process,
                           const char *flag)
{
    const char *path = runtime_process_argument(process, flag);
    if (!path || path[0] == '/')
        return path ? xstrdup(path) : NULL;
    AUTO_BUFFER struct buffer cwd = {0};
    struct short_text link = short_text_of("%d/cwd", process->pid);
    if (file_read_link(discovery->host->proc_fd, link.text, &cwd) < 0)
        return NULL;
    return xasprintf("%s/%s", cwd.data, path);
}
