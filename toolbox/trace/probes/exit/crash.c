#include "trace/probes/exit/crash.h"

#include "base/alloc.h"
#include "base/file.h"
#include "collect/files/stopped.h"
#include "container/root.h"
#include "trace/kernel_path.h"
#include "trace/probes/stacks/samples.h"

struct root {
    int fd;
    struct stopped_files stopped;
};

static void root_close(struct root *root)
{
    close_fd(&root->fd);
    stopped_files_close(&root->stopped);
}

static int open_root_of(struct target *target, struct root *root, struct error *err)
{
    if (container_is_live(&target->container) &&
        (root->fd = target_open_process_root(target, NULL)) >= 0)
        return 0;
    /* The crash may have been that of its first process. */
    target_mark_exited(target);
    int result = stopped_files_open(target, &root->stopped, err);
    root->fd = result ?: file_open(root->stopped.root_fd, ".", O_PATH);
    return MIN(root->fd, 0);
}

/* A later run of the container has the same files, and the sandbox checks that they are. */
static int open_root(const struct trace_scope *scope, const struct trace_event *death,
                     struct root *root, struct error *err)
{
    const struct target *target = scope->target;
    bool is_on_host = target ? target->kind != TARGET_CONTAINER : !death->container;
    if (is_on_host) {
        root->fd = target && container_is_live(&target->container)
                       ? target_open_process_root(target, NULL)
                       : -1;
        root->fd = root->fd >= 0 ? root->fd : file_open(scope->host->root_fd, ".", O_PATH);
        return MIN(root->fd, 0);
    }
    AUTO_ROSTER struct roster roster = {0};
    roster_open(&roster, scope->host, NULL);
    int result = error_set(err, STATUS_NO_TARGET, "its container has been removed");
    for (size_t i = 0; death->owner && i < roster.count && result < 0; i++)
        if (container_is_same(&roster.items[i]->target->container, &death->owner->identity))
            result = open_root_of(roster.items[i]->target, root, err);
    return result;
}

/* Returns how many there are, the program among them. */
static size_t list_files(const struct crash_files *captured, struct loaded_file *files)
{
    size_t count = MIN(captured->count, LOADED_FILES_MAX);
    memcpy(files, captured->libraries, count * sizeof(*files));
    AUTO_BUFFER struct buffer path = {0};
    if (kernel_path_format(captured->program_path, captured->program_path_bytes, &path) !=
            PATH_IN_ROOT ||
        path.length >= sizeof(files->path))
        return count;
    files[count].program_bytes = captured->program_bytes;
    memcpy(files[count].path, path.data, path.length + 1);
    return count + 1;
}

void crash_stack_read(const struct trace_scope *scope, const struct trace_event *death,
                      const struct stack_record *record, struct crash_stack *crash)
{
    unwinder_open(&crash->unwinder, scope->host);
    crash->stack = unwinder_unknown_stack(&crash->unwinder);
    AUTO(root_close) struct root root = {.fd = -1};
    struct error err = {0};
    if (open_root(scope, death, &root, &err) < 0) {
        crash->problem = xasprintf("cannot read its files: %s", err.message);
        return;
    }
    struct snapshot thread = record_snapshot(record);
    AUTO_FREE struct loaded_file *files = xcalloc(LOADED_FILES_MAX + 1, sizeof(*files));
    thread.capture_size = list_files(thread.capture, files) * sizeof(*files);
    thread.capture = files;
    thread.capture_kind = CAPTURE_LOADED_FILES;
    crash->unwinder.sandbox.root_fd = &root.fd;
    struct job_head job = record_job(record, JOB_DUMP);
    AUTO(unwind_result_free) struct unwind_result result = {0};
    unwinder_run(&crash->unwinder, &job, &thread, 1, &result);
    /* Its descriptors would keep the container's mounts busy. */
    sandbox_stop(&crash->unwinder.sandbox);
    crash->stack = result.items[0].stack;
    crash->problem = crash->stack->is_cut ? copy_of(result.problem) : NULL;
}

void crash_stack_close(struct crash_stack *crash)
{
    free(crash->problem);
    unwinder_close(&crash->unwinder);
}
