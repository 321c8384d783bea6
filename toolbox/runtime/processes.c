#include "runtime/runtime.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "kernel/procfs.h"

/* The processes from `first` on have yet to be read. */
struct newcomers {
    struct discovery *discovery;
    size_t first;
};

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
    const struct newcomers *newcomers = context;
    const struct discovery *discovery = newcomers->discovery;
    struct short_text path =
        short_text_of("%d/cmdline", discovery->processes.items[newcomers->first + job].pid);
    return file_read(discovery->host->proc_fd, path.text, SMALL_FILE_MAX, reply);
}

static void store_arguments(void *context, size_t job, int result, const struct buffer *reply)
{
    const struct newcomers *newcomers = context;
    struct discovery *discovery = newcomers->discovery;
    struct runtime_process *process = &discovery->processes.items[newcomers->first + job];
    if (result == 0)
        proc_split_words(reply, &process->arguments);
    else if (!errno_is_gone(result) && process->uid == 0)
        discovery_note_problem(discovery, result,
                               short_text_of("/proc/%d/cmdline", process->pid).text);
}

static uint64_t identify(void *context, size_t job)
{
    const struct newcomers *newcomers = context;
    return newcomers->discovery->processes.items[newcomers->first + job].pid;
}

void runtime_processes_add(struct discovery *discovery, const struct pid_list *pids)
{
    int proc_fd = discovery->host->proc_fd;
    struct newcomers newcomers = {discovery, discovery->processes.count};
    AUTO_BUFFER struct buffer comm = {0};
    VEC_FOREACH (pid, pids) {
        if (file_read_record(proc_fd, short_text_of("%d/comm", *pid).text, &comm) < 0 ||
            comm.length == 0)
            continue;
        buffer_set_length(&comm, comm.length - 1);
        struct runtime_process process = {.pid = *pid, .comm = runtime_process_name(comm.data)};
        if (process.comm && runtime_process_confirm(discovery, &process))
            VEC_PUSH(&discovery->processes, process);
        /* The kernel cuts a name to 15 characters. */
        if (text_equal(comm.data, "containerd-shim"))
            VEC_PUSH(&discovery->shims, *pid);
    }
    int result = worker_run_batch(&(struct worker_batch){
        .job_count = discovery->processes.count - newcomers.first,
        .timeout_usec = discovery->host->timeout_usec,
        .context = &newcomers,
        .subject = WORKER_SUBJECT_HOST,
        .identify = identify,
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

char *shim_read_bundle(const struct discovery *discovery, pid_t shim, struct buffer *bundle)
{
    if (file_read_link(discovery->host->proc_fd, short_text_of("%d/cwd", shim).text, bundle) < 0)
        return NULL;
    char *tasks = strstr(bundle->data, CONTAINERD_TASKS "/");
    return tasks ? tasks + strlen(CONTAINERD_TASKS) : NULL;
}

static const char *value_at(const struct string_list *arguments, size_t i, const char *flag)
{
    const char *rest = text_after(arguments->items[i], flag);
    if (rest && *rest == '=')
        return rest + 1;
    return rest && !*rest && i + 1 < arguments->count ? arguments->items[i + 1] : NULL;
}

const char *runtime_process_argument(const struct runtime_process *process, const char *flag)
{
    const char *value = NULL;
    for (size_t i = 1; i < process->arguments.count && !value; i++)
        value = value_at(&process->arguments, i, flag);
    return value;
}

char *runtime_process_path(const struct discovery *discovery, const struct runtime_process *process,
                           const char *flag)
{
    const char *path = runtime_process_argument(process, flag);
    /* dockerd takes the last of two. Among runc's, a later one may be the container's own. */
    for (size_t i = 1; text_equal(process->comm, "dockerd") && i < process->arguments.count; i++)
        path = value_at(&process->arguments, i, flag) ?: path;
    if (!path || path[0] == '/')
        return path ? xstrdup(path) : NULL;
    AUTO_BUFFER struct buffer cwd = {0};
    struct short_text link = short_text_of("%d/cwd", process->pid);
    if (file_read_link(discovery->host->proc_fd, link.text, &cwd) < 0)
        return NULL;
    return xasprintf("%s/%s", cwd.data, path);
}

bool container_is_running_now(const struct host *host, const struct container *container)
{
    AUTO_CLOSE int pid_fd = proc_open(host->proc_fd, container->host_pid);
    struct proc_stat stat;
    return pid_fd >= 0 && proc_stat_read(pid_fd, &stat) == 0 &&
           stat.start_ticks == container->start_ticks && !proc_has_exited(&stat);
}
