#include "collect/proc/threads.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/units.h"

int thread_read(const struct target *target, int thread_fd, struct thread *thread)
{
    struct proc_status status = {.pid_levels = 1};
    int result = proc_stat_read(thread_fd, &thread->stat) ?: proc_status_read(thread_fd, &status);
    if (result < 0)
        return result;
    thread->tid = target_pid_of(target, &status);
    thread->inner_tid = status.pids[status.pid_levels - 1];
    thread_read_wchan(thread_fd, thread->stat.state, thread->wchan);
    return 0;
}

static int read_with_times(const struct target *target, int pid_fd, struct thread *thread)
{
    AUTO_CLOSE int fd =
        file_open(pid_fd, short_text_of("task/%d", thread->host_tid).text, O_RDONLY | O_DIRECTORY);
    int result = fd < 0 ? fd : thread_read(target, fd, thread);
    if (result == 0 &&
        thread_read_schedstat(fd, &thread->cpu_usec, &thread->wait_usec, &thread->runs) < 0)
        thread->cpu_usec =
            figure_of(ticks_to_usec(thread->stat.user_ticks + thread->stat.system_ticks));
    return result;
}

static int compare_tids(const void *a, const void *b)
{
    return COMPARE(((const struct thread *)a)->tid, ((const struct thread *)b)->tid);
}

int threads_collect(const struct target *target, const struct process *process,
                    struct thread_list *threads)
{
    threads->count = 0;
    AUTO_CLOSE int pid_fd = process_reopen(target->host->proc_fd, process);
    AUTO(pid_list_free) struct pid_list tids = {0};
    int result = pid_fd < 0 ? pid_fd : proc_list_threads(pid_fd, &tids);
    if (result < 0)
        return result;
    VEC_FOREACH (tid, &tids) {
        struct thread thread = {.host_tid = *tid};
        result = read_with_times(target, pid_fd, &thread);
        if (result == 0)
            VEC_PUSH(threads, thread);
        else if (!errno_is_gone(result))
            return result;
    }
    VEC_SORT(threads, compare_tids);
    return threads->count ? 0 : -ESRCH;
}

void thread_list_free(struct thread_list *threads)
{
    VEC_FREE(threads);
}
