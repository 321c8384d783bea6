#include "applets/proc/stack/groups.h"

/* The dump keeps one copy of equal texts and of equal stacks. */
#define COMPARE_KEPT(a, b) COMPARE((uintptr_t)(a), (uintptr_t)(b))

static int compare_labels(const struct thread_label *a, const struct thread_label *b)
{
    return COMPARE_KEPT(a->state, b->state) ?: COMPARE_KEPT(a->waits_for, b->waits_for);
}

static int compare_thread_likeness(const struct dumped_thread *a, const struct dumped_thread *b)
{
    return COMPARE(a->wait.thread.stat.state, b->wait.thread.stat.state)
               ?: strcmp(a->wait.thread.wchan, b->wait.thread.wchan)
               ?: COMPARE_KEPT(a->wait.system_call, b->wait.system_call)
               ?: COMPARE_KEPT(a->wait.kernel_stack, b->wait.kernel_stack)
               ?: COMPARE_KEPT(a->stack, b->stack)
               ?: compare_labels(&a->label, &b->label);
}

static int compare_threads(const void *left, const void *right)
{
    const struct dumped_thread *a = left, *b = right;
    return compare_thread_likeness(a, b) ?: COMPARE(a->wait.thread.tid, b->wait.thread.tid);
}

/* A goroutine's id means something only within its process. */
static int compare_task_likeness(const struct dumped_task *a, const struct dumped_task *b)
{
    return COMPARE(a->process->host_pid, b->process->host_pid)
               ?: COMPARE_KEPT(a->unwound.stack, b->unwound.stack)
               ?: compare_labels(&a->unwound.label, &b->unwound.label);
}

static int compare_tasks(const void *left, const void *right)
{
    const struct dumped_task *a = left, *b = right;
    return compare_task_likeness(a, b) ?: COMPARE(a->unwound.task_id, b->unwound.task_id);
}

/* Threads that cannot be woken come first, as they are the usual reason for asking. */
static int rank_of(const struct group *group)
{
    return group->tasks ? 2 : group->threads->wait.thread.stat.state != 'D';
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = COMPARE(rank_of(a), rank_of(b)) ?: COMPARE(b->count, a->count);
    if (order != 0)
        return order;
    if (a->threads)
        return COMPARE(a->threads->wait.thread.tid, b->threads->wait.thread.tid);
    return COMPARE(a->tasks->process->pid, b->tasks->process->pid)
               ?: COMPARE(a->tasks->unwound.task_id, b->tasks->unwound.task_id);
}

void groups_make(struct thread_dump *dump, struct group_list *groups)
{
    size_t kept = 0;
    VEC_FOREACH (thread, dump) {
        if (thread->wait.is_gone)
            free(thread->sample);
        else
            dump->items[kept++] = *thread;
    }
    dump->count = kept;
    VEC_SORT(dump, compare_threads);
    VEC_FOREACH (thread, dump) {
        if (thread == dump->items || compare_thread_likeness(thread - 1, thread) != 0)
            VEC_PUSH(groups, {.threads = thread});
        groups->items[groups->count - 1].count++;
    }
    VEC_SORT(&dump->tasks, compare_tasks);
    VEC_FOREACH (task, &dump->tasks) {
        if (task == dump->tasks.items || compare_task_likeness(task - 1, task) != 0)
            VEC_PUSH(groups, {.tasks = task});
        groups->items[groups->count - 1].count++;
    }
    VEC_SORT(groups, compare_groups);
}
