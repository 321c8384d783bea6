#include "evidence/processes.h"

#include "base/alloc.h"
#include "evidence/gathering.h"
#include "evidence/secrets.h"

static int compare_host_pids(const void *a, const void *b)
{
    return COMPARE(((const struct process_facts *)a)->host_pid.value,
                   ((const struct process_facts *)b)->host_pid.value);
}

const struct process_facts *processes_find_same(const struct processes_evidence *evidence,
                                                const struct process_facts *process)
{
    const struct process_facts *found =
        VEC_SEARCH(&evidence->processes, process, compare_host_pids);
    return found && found->start_ticks.value == process->start_ticks.value ? found : NULL;
}

static void add_blocked_threads(struct gathering *gathering, const struct process *process,
                                struct processes_evidence *evidence)
{
    VEC_FOREACH (thread, gathering_threads(gathering, process))
        if (thread->stat.state == 'D')
            VEC_PUSH(&evidence->blocked, {.pid = figure_of_pid(process->pid),
                                          .tid = figure_of_pid(thread->tid),
                                          .comm = xstrdup(thread->stat.comm),
                                          .wchan = copy_of(*thread->wchan ? thread->wchan : NULL),
                                          .cpu_usec = thread->cpu_usec});
}

static void gather(struct gathering *gathering, void *into)
{
    struct processes_evidence *evidence = into;
    const char *problem;
    const struct process_list *processes = gathering_processes(gathering, &problem);
    evidence->processes_problem = copy_of(problem);
    VEC_FOREACH (process, processes) {
        VEC_PUSH(&evidence->processes,
                 {.state = xasprintf("%c", process->stat.state),
                  .comm = xstrdup(process->stat.comm),
                  .command = process->command ? mask_secrets(process->command) : NULL,
                  .pid = figure_of_pid(process->pid),
                  .ppid = figure_of_pid(process->ppid),
                  .host_pid = figure_of_pid(process->host_pid),
                  .start_ticks = figure_of(process->stat.start_ticks),
                  .threads = figure_of((uint64_t)process->stat.threads),
                  .rss_bytes = process->rss_bytes,
                  .peak_rss_bytes = process->peak_rss_bytes,
                  .cpu_usec = figure_of(process->cpu_usec),
                  .open_files = process->open_files,
                  .open_files_limit = process->open_files_limit});
        add_blocked_threads(gathering, process, evidence);
    }
}

DEFINE_EVIDENCE(processes, .gather = gather, .is_at_both_ends = true, .is_inside_sandbox = true,
                .stored_within = "", .is_usable_in_part = true);
