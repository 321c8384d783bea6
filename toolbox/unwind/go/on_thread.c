#include "unwind/go/on_thread.h"

#include "unwind/go/process.h"

static void keep_text(struct space *space, const char **text)
{
    if (*text)
        *text = space_keep_text(space, *text, strlen(*text));
}

void go_threads_note(struct go_process *process, const struct snapshot *thread)
{
    struct go_threads *threads = &process->threads;
    uint32_t number = intern(&threads->tids, &thread->tid, sizeof(thread->tid));
    struct go_on_thread *noted =
        number < threads->count ? &threads->items[number] : VEC_ADD(threads);
    walk_free(&noted->walk);
    *noted = (struct go_on_thread){0};
    struct go_thread record;
    if (!go_thread_of(process, thread, &record) || !record.goid)
        return;
    *noted = (struct go_on_thread){
        .goid = record.goid,
        .syscall_sp = record.syscall_sp,
        .walk = {.space = process->space, .snapshot = thread, .registers = thread->registers}};
    walk_run(&noted->walk);
    noted->walk.snapshot = NULL;
    /* A library may be unmapped before they are used. */
    VEC_FOREACH (walked, &noted->walk) {
        keep_text(process->space, &walked->frame.function);
        keep_text(process->space, &walked->frame.file);
        keep_text(process->space, &walked->frame.binary);
        keep_text(process->space, &walked->frame.build_id);
    }
}

const struct go_on_thread *go_threads_find(const struct go_threads *threads, pid_t tid)
{
    int64_t number = intern_find(&threads->tids, &tid, sizeof(tid));
    return number < 0 ? NULL : &threads->items[number];
}

void go_threads_free(struct go_threads *threads)
{
    VEC_FOREACH (noted, threads)
        walk_free(&noted->walk);
    intern_free(&threads->tids);
    VEC_FREE(threads);
}
