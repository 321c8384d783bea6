/* Unwinds a profile's records as they come, while their processes and their JITs' code live. */
#include "trace/probes/stacks/profile.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "collect/processes.h"
#include "trace/probes/stacks/totals.h"
#include "trace/session.h"

#define BATCH_MAX_BYTES (16 * MIB)
#define SANDBOX_LIFE_USEC (60 * USEC_PER_SEC)
#define PLANNING_MAX_USEC (200 * USEC_PER_MSEC)

/* A record of a batch, and where its stack goes. */
struct pending {
    const struct stack_record *record;
    const struct stack **stack;
};

struct pending_list {
    VEC_OF(struct pending);
};

static bool has_user_side(const struct stack_record *record)
{
    return record->head.kind != STACK_WEIGHT && record->head.kind != STACK_OF_KERNEL;
}

/* At the end of the trace a thread is read where it is. At the start, it may never be needed. */
static bool is_read_in_place(const struct stack_record *record)
{
    return record->head.kind == STACK_AT_REST && record->head.weight > 0;
}

static int compare_images(const void *a, const void *b)
{
    return memcmp(&((const struct pending *)a)->record->image,
                  &((const struct pending *)b)->record->image, sizeof(struct image_id));
}

static void unwind_process(struct stack_profile *profile, struct pending *first, size_t count,
                           bool reads_in_place)
{
    AUTO_FREE struct snapshot *threads = xcalloc(count, sizeof(*threads));
    for (size_t i = 0; i < count; i++) {
        threads[i] = record_snapshot(first[i].record);
        threads[i].is_sample = !(reads_in_place && is_read_in_place(first[i].record));
    }
    const struct task_event *event = &first->record->head.base;
    const struct trace_names *names = &profile->run.session->names;
    const struct trace_owner *owner = trace_names_find(names, event->head.cgroup)->owner;
    struct job_head job = record_job(first->record, 0);
    job.subject = owner ? (uintptr_t)owner : event->head.cgroup;
    AUTO(unwind_result_free) struct unwind_result result = {0};
    unwinder_run(&profile->unwinder, &job, threads, count, &result);
    for (size_t i = 0; i < count; i++)
        *first[i].stack = result.items[i].stack;
    stack_probe_plan(&profile->run, &job.image, &result.plan);
    if (trace_names_want(names, owner))
        unwind_notes_add(&profile->notes, &result, trace_owner_pid(owner, &event->task.pids),
                         names->scope.target ? NULL : trace_owner_name(owner));
}

static void unwind_all(struct stack_profile *profile, struct pending_list *list,
                       bool reads_in_place)
{
    VEC_SORT(list, compare_images);
    for (size_t start = 0, end; start < list->count; start = end) {
        for (end = start + 1;
             end < list->count && compare_images(&list->items[start], &list->items[end]) == 0;)
            end++;
        unwind_process(profile, &list->items[start], end - start, reads_in_place);
    }
}

static int compare_tids(const void *a, const void *b)
{
    return COMPARE(((const struct pending *)a)->record->thread.host_tid,
                   ((const struct pending *)b)->record->thread.host_tid);
}

/* Leaves in the list the threads that ran while they were read in place. */
static void keep_moved(struct stack_profile *profile, struct pending_list *list)
{
    size_t count = 0, moved = 0;
    VEC_FOREACH (pending, list)
        if (is_read_in_place(pending->record))
            list->items[count++] = *pending;
    list->count = count;
    VEC_SORT(list, compare_tids);
    AUTO_FREE struct resting_thread *before = xcalloc(2 * count + 1, sizeof(*before));
    struct resting_thread *after = before + count;
    for (size_t i = 0; i < count; i++) {
        const struct stack_record *record = list->items[i].record;
        before[i] = after[i] =
            (struct resting_thread){(pid_t)record->image.host_pid, record->thread, true};
    }
    resting_read(&profile->resting, after, count);
    for (size_t i = 0; i < count; i++)
        if (!resting_is_unmoved(&before[i], &after[i]))
            list->items[moved++] = list->items[i];
    list->count = moved;
}

static void unwind_waiting(struct probe_run *run)
{
    struct stack_profile *profile = run->context;
    size_t count = profile->waiting.count;
    /* Its descriptors would keep the filesystems of containers that have ended mounted. */
    if (monotonic_usec() >= profile->sandbox_end_usec) {
        if (profile->sandbox_end_usec)
            sandbox_stop(&profile->unwinder.sandbox);
        profile->sandbox_end_usec = monotonic_usec() + SANDBOX_LIFE_USEC;
    }
    if (count == 0)
        return;
    AUTO_FREE const struct stack **stacks = xcalloc(count, sizeof(*stacks));
    struct pending_list list = {0};
    for (size_t i = 0; i < count; i++)
        if (has_user_side(profile->waiting.items[i]))
            VEC_PUSH(&list, {profile->waiting.items[i], &stacks[i]});
    unwind_all(profile, &list, true);
    /* Their registers still give the innermost frame. */
    keep_moved(profile, &list);
    unwind_all(profile, &list, false);
    VEC_FREE(&list);
    for (size_t i = 0; i < count; i++) {
        totals_add(profile, profile->waiting.items[i], stacks[i]);
        free(profile->waiting.items[i]);
    }
    profile->waiting.count = profile->waiting_bytes = 0;
}

static void keep_record(struct probe_run *run, const struct trace_event *event, const void *record,
                        size_t size)
{
    (void)event;
    struct stack_profile *profile = run->context;
    const struct trace_names *names = &run->session->names;
    /* It is kept for as long as its cgroup may yet get an owner. */
    const struct traced_cgroup *cgroup =
        trace_names_find(names, ((const struct record_head *)record)->cgroup);
    if (!trace_names_want(names, cgroup->owner) && cgroup->is_settled)
        return;
    VEC_PUSH(&profile->waiting,
             memcpy(xcalloc(1, MAX(size, sizeof(struct stack_record))), record, size));
    profile->waiting_bytes += size;
    if (profile->waiting_bytes > BATCH_MAX_BYTES)
        unwind_waiting(run);
}

/* A process otherwise gets its plan from its first samples, which lack an interpreter's frames. */
static void plan_ahead(void *context)
{
    struct probe_run *run = context;
    struct stack_profile *profile = run->context;
    const struct target *target = run->session->names.scope.target;
    AUTO_PROCESSES struct process_list processes = {0};
    if (!target || profile->settings.skips_user ||
        processes_collect(target, PROCESS_STATUS, &processes, NULL) < 0)
        return;
    uint64_t deadline = monotonic_usec() + PLANNING_MAX_USEC;
    VEC_FOREACH (process, &processes) {
        if (!process->stat.start_code || monotonic_usec() > deadline)
            continue;
        struct job_head job = job_for_process(process, 0);
        AUTO(unwind_result_free) struct unwind_result result = {0};
        unwinder_run(&profile->unwinder, &job, NULL, 0, &result);
        stack_probe_plan(run, &job.image, &result.plan);
    }
}

static int finish(struct probe_run *run, struct error *err)
{
    return totals_finish(run->context, err);
}

struct probe_run *stack_profile_prepare(struct stack_profile *profile, const struct host *host)
{
    unwinder_open(&profile->unwinder, host);
    profile->resting.host = host;
    profile->probe = stack_probe(&profile->settings);
    profile->probe.before_attach = plan_ahead;
    profile->probe.decode = keep_record;
    profile->probe.pause = unwind_waiting;
    profile->probe.finish = finish;
    profile->run = (struct probe_run){
        .probe = &profile->probe, .settings = &profile->settings, .context = profile};
    return &profile->run;
}

void stack_profile_close(struct stack_profile *profile)
{
    VEC_FOREACH (stack, profile)
        free(stack->kernel);
    VEC_FOREACH (record, &profile->waiting)
        free(*record);
    VEC_FREE(&profile->waiting);
    VEC_FREE(&profile->weights);
    VEC_FREE(&profile->last_keys);
    intern_free(&profile->kernel_stacks);
    intern_free(&profile->total_keys);
    intern_free(&profile->place_ids);
    symbols_free(&profile->kernel_symbols);
    unwind_notes_free(&profile->notes);
    resting_reader_close(&profile->resting);
    unwinder_close(&profile->unwinder);
    VEC_FREE(profile);
}
