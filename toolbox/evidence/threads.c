#include "evidence/threads.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "evidence/gathering.h"

static int compare_host_tids(const void *a, const void *b)
{
    return COMPARE(((const struct thread_facts *)a)->host_tid.value,
                   ((const struct thread_facts *)b)->host_tid.value);
}

const struct thread_facts *threads_find(const struct threads_evidence *evidence,
                                        struct figure host_tid)
{
    return VEC_SEARCH(&evidence->threads, &(struct thread_facts){.host_tid = host_tid},
                      compare_host_tids);
}

const struct thread_facts *threads_find_same(const struct threads_evidence *evidence,
                                             const struct thread_facts *thread)
{
    const struct thread_facts *found = threads_find(evidence, thread->host_tid);
    return found && found->start_ticks.value == thread->start_ticks.value ? found : NULL;
}

static void gather(struct gathering *gathering, void *into)
{
    struct threads_evidence *evidence = into;
    const char *problem;
    const struct process_list *processes = gathering_processes(gathering, &problem);
    VEC_FOREACH (process, processes)
        VEC_FOREACH (thread, gathering_threads(gathering, process))
            VEC_PUSH(&evidence->threads, {.pid = figure_of_pid(process->pid),
                                          .tid = figure_of_pid(thread->tid),
                                          .host_tid = figure_of_pid(thread->host_tid),
                                          .start_ticks = figure_of(thread->stat.start_ticks),
                                          .comm = xstrdup(thread->stat.comm),
                                          .state = xasprintf("%c", thread->stat.state),
                                          .wchan = copy_of(*thread->wchan ? thread->wchan : NULL),
                                          .cpu_usec = thread->cpu_usec,
                                          .wait_usec = thread->wait_usec,
                                          .runs = thread->runs});
    VEC_SORT(&evidence->threads, compare_host_tids);
    evidence->read_at_usec = figure_of(gathering->threads_read_at_usec ?: monotonic_usec());
    evidence->problem = copy_of(problem ?: gathering->threads_problem);
}

DEFINE_EVIDENCE(threads, .gather = gather, .is_at_both_ends = true, .is_inside_sandbox = true,
                .is_usable_in_part = true);
