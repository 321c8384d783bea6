/* Choosing each container's busiest and largest processes. */
#include "applets/diagnose/record/watched.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/worker.h"
#include "container/members.h"
#include "evidence/gathering.h"

enum {
    KEPT_OF_EACH = 3,
    /* The subject of the worker, so that a container that blocks is left alone for a while. */
    READER = 0x7265636f,
};

static int compare_marks(const void *a, const void *b)
{
    return COMPARE(((const struct cpu_mark *)a)->host_pid, ((const struct cpu_mark *)b)->host_pid);
}

/* A process that was not there before has used all its time since. */
static double cpu_pct_of(const struct watched *watched, const struct process *process)
{
    const struct cpu_mark *mark = VEC_SEARCH(
        &watched->marks, &(struct cpu_mark){.host_pid = process->host_pid}, compare_marks);
    struct figure span =
        figure_subtract(figure_of(process->sampled_at_usec), watched->now.processes_read_usec);
    uint64_t before = mark && mark->start_ticks == process->stat.start_ticks ? mark->cpu_usec : 0;
    return 100 * figure_ratio(figure_delta(figure_of(before), figure_of(process->cpu_usec)),
                              before ? span : figure_of(process_age_usec(process)));
}

static int compare_cpu(const void *a, const void *b)
{
    return COMPARE(fmax(((const struct process *)b)->cpu_pct, 0),
                   fmax(((const struct process *)a)->cpu_pct, 0));
}

static int compare_size(const void *a, const void *b)
{
    return COMPARE(((const struct process *)b)->stat.rss_pages,
                   ((const struct process *)a)->stat.rss_pages);
}

static void add_chosen(const struct target *target, const struct process *process,
                       struct recorded *found)
{
    AUTO_CLOSE int pid_fd = process_reopen(target->host->proc_fd, process);
    struct process whole = {.host_pid = process->host_pid};
    if (pid_fd < 0 || process_read_quick(pid_fd, PROCESS_STATUS, target->pid_level, &whole) < 0)
        return;
    VEC_PUSH(&found->processes,
             {.pid = figure_of_pid(whole.pid),
              .host_pid = figure_of_pid(whole.host_pid),
              .state = xasprintf("%c", whole.stat.state),
              .comm = xstrdup(whole.stat.comm),
              .threads = figure_of((uint64_t)whole.stat.threads),
              .rss_bytes = whole.rss_bytes,
              .cpu_permille = isfinite(process->cpu_pct)
                                  ? figure_of((uint64_t)round(10 * process->cpu_pct))
                                  : UNKNOWN_FIGURE});
}

static int read_one(void *context, size_t job, struct buffer *reply)
{
    const struct watched *watched = ((const struct watched_list *)context)->items[job];
    const struct target *target = watched->entry->target;
    AUTO(pid_list_free) struct pid_list members = {0};
    AUTO_PROCESSES struct process_list all = {0};
    struct recorded found = {.processes_read_usec = figure_of(monotonic_usec())};
    struct cpu_marks marks = {0};
    int result = members_list(target, &members, NULL);
    VEC_FOREACH (pid, &members) {
        AUTO_CLOSE int pid_fd = proc_open(target->host->proc_fd, *pid);
        struct process process = {.host_pid = *pid};
        worker_heartbeat();
        if (pid_fd < 0 || process_read_quick(pid_fd, 0, target->pid_level, &process) < 0)
            continue;
        process.cpu_pct = cpu_pct_of(watched, &process);
        VEC_PUSH(&all, process);
        VEC_PUSH(&marks, {*pid, process.stat.start_ticks, process.cpu_usec});
    }
    VEC_SORT(&marks, compare_marks);
    VEC_SORT(&all, compare_cpu);
    if (all.count > KEPT_OF_EACH)
        qsort(all.items + KEPT_OF_EACH, all.count - KEPT_OF_EACH, sizeof(*all.items), compare_size);
    for (size_t i = 0; i < MIN(all.count, 2 * (size_t)KEPT_OF_EACH); i++)
        add_chosen(target, &all.items[i], &found);
    found.process_count = figure_of(all.count);
    fields_add_to_reply(reply, recorded_fields(), &found);
    REPLY_ADD_VEC(reply, &marks);
    fields_free(recorded_fields(), &found);
    VEC_FREE(&marks);
    return result;
}

static void take_one(void *context, size_t job, int result, const struct buffer *reply)
{
    struct watched *watched = ((const struct watched_list *)context)->items[job];
    struct reply_reader reader = {.reply = reply};
    struct recorded found = {0};
    VEC_FREE(&watched->marks);
    if (result == 0) {
        fields_take_from_reply(&reader, recorded_fields(), &found);
        REPLY_TAKE_VEC(&reader, &watched->marks);
    }
    __auto_type earlier = watched->now.processes;
    watched->now.processes = found.processes;
    watched->now.process_count = found.process_count;
    watched->now.processes_read_usec = found.processes_read_usec;
    found.processes = earlier;
    fields_free(recorded_fields(), &found);
}

static uint64_t identify(void *context, size_t job)
{
    return ((const struct watched_list *)context)->items[job]->now.host_pid.value;
}

void watched_read_processes(const struct host *host, const struct watched_list *list)
{
    if (list->count > 0)
        worker_run_batch(&(struct worker_batch){.job_count = list->count,
                                                .timeout_usec = host->timeout_usec,
                                                .context = (void *)list,
                                                .subject = READER,
                                                .identify = identify,
                                                .run = read_one,
                                                .collect = take_one});
}
