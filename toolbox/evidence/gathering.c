#include "evidence/gathering.h"

#include "base/alloc.h"
#include "base/clock.h"

bool gathering_is_over(const struct gathering *gathering)
{
    return !gathering->stop_fd || interrupted() ||
           poll(&(struct pollfd){.fd = *gathering->stop_fd, .events = POLLIN}, 1, 0) != 0;
}

bool gathering_pause(const struct gathering *gathering, uint64_t usec)
{
    uint64_t now = monotonic_usec();
    if (now >= gathering->deadline_usec || gathering_is_over(gathering))
        return false;
    struct pollfd stop = {.fd = *gathering->stop_fd, .events = POLLIN};
    poll_until(&stop, 1, MIN(now + usec, gathering->deadline_usec));
    return !gathering_is_over(gathering);
}

const struct process_list *gathering_processes(struct gathering *gathering, const char **problem)
{
    struct process_list *list = &gathering->processes;
    if (!gathering->has_processes) {
        struct error err;
        AUTO_BUFFER struct buffer unread = {0};
        unsigned reads = PROCESS_STATUS | PROCESS_OPEN_FILES | PROCESS_ZOMBIES |
                         (gathering->end == AT_END ? PROCESS_COMMAND : 0);
        if (processes_collect(gathering->target, reads, list, &err) < 0) {
            gathering->processes_problem = xstrdup(err.message);
            process_list_free(list);
        } else if (list->unread_count > 0 && processes_describe_problem(list, &unread) < 0) {
            gathering->processes_problem = buffer_take(&unread);
        }
        gathering->has_processes = true;
    }
    *problem = gathering->processes_problem;
    return list;
}

const struct descriptor_list *gathering_descriptors(struct gathering *gathering,
                                                    const char **problem)
{
    struct descriptor_list *list = &gathering->descriptors;
    const struct process_list *processes = gathering_processes(gathering, problem);
    if (!gathering->has_descriptors) {
        struct error err;
        if (descriptors_collect(gathering->target, processes, list, &err) < 0)
            gathering->descriptors_problem = xstrdup(err.message);
        else if (list->unread)
            gathering->descriptors_problem =
                xasprintf("cannot read /proc/%d/fd: %s", list->unread->host_pid,
                          strerror(-list->unread_reason));
        gathering->has_descriptors = true;
    }
    *problem = gathering->descriptors_problem ?: *problem;
    return list;
}

static void read_threads(struct gathering *gathering)
{
    const struct process_list *processes = &gathering->processes;
    gathering->threads = xcalloc(processes->count, sizeof(*gathering->threads));
    gathering->threads_read_at_usec = monotonic_usec();
    for (size_t i = 0; i < processes->count; i++) {
        int result =
            threads_collect(gathering->target, &processes->items[i], &gathering->threads[i]);
        if (result < 0 && !errno_is_gone(result) && !gathering->threads_problem)
            gathering->threads_problem = xasprintf("cannot read /proc/%d/task: %s",
                                                   processes->items[i].host_pid, strerror(-result));
    }
}

const struct thread_list *gathering_threads(struct gathering *gathering,
                                            const struct process *process)
{
    if (!gathering->threads)
        read_threads(gathering);
    return &gathering->threads[process - gathering->processes.items];
}

void gathering_free(struct gathering *gathering)
{
    for (size_t i = 0; gathering->threads && i < gathering->processes.count; i++)
        thread_list_free(&gathering->threads[i]);
    free(gathering->threads);
    free(gathering->threads_problem);
    descriptor_list_free(&gathering->descriptors);
    process_list_free(&gathering->processes);
    free(gathering->processes_problem);
    free(gathering->descriptors_problem);
}
