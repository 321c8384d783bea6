/* Samples the threads of a dump that do not rest for long enough to be read. */
#include "base/alloc.h"
#include "base/clock.h"
#include "trace/dump/dump.h"
#include "trace/probes/stacks/samples.h"
#include "trace/session.h"

/* More than the usual period of a CPU quota, for most of which a thread may be held. */
#define PATIENCE_USEC (250 * USEC_PER_MSEC)

enum {
    HERTZ = 499
};

struct sampling {
    struct thread_dump *dump;
    size_t missing;
    uint64_t planned_usec; /* an earlier sample lacks what its language needs */
};

static int compare_with_tid(const void *tid, const void *thread)
{
    return COMPARE(*(const pid_t *)tid,
                   ((const struct dumped_thread *)thread)->wait.thread.host_tid);
}

static void show_as_running(struct thread_dump *dump, struct thread_wait *wait)
{
    wait->thread.stat.state = 'R';
    memcpy(wait->thread.wchan, "-", sizeof("-"));
    wait->system_call = wait->kernel_stack = intern_text(&dump->texts, "");
}

static void take_sample(struct probe_run *run, const struct trace_event *event, const void *bytes,
                        size_t size)
{
    struct sampling *sampling = run->context;
    const struct stack_record *record = bytes;
    if ((record->head.kind != STACK_COPIED && record->head.kind != STACK_ADDRESSES) ||
        event->time_usec < sampling->planned_usec)
        return;
    struct dumped_thread *thread =
        VEC_SEARCH(sampling->dump, &record->thread.host_tid, compare_with_tid);
    if (!thread || thread->is_settled || thread->sample)
        return;
    struct job_head job = job_for_process(thread->wait.process, 0);
    /* The frames must fit the wait in the kernel that is shown with them. */
    bool is_at_same_wait = thread->wait.user_sp == record->thread.registers.at[REGISTER_SP] &&
                           thread->wait.call_number == MAX(record->call_number, -1);
    if (memcmp(&job.image, &record->image, sizeof(job.image)) != 0 ||
        (record->head.is_leaving_cpu && !is_at_same_wait && thread->wait.thread.stat.state != 'R'))
        return;
    if (!record->head.is_leaving_cpu || !is_at_same_wait)
        show_as_running(sampling->dump, &thread->wait);
    thread->sample = memcpy(xcalloc(1, size), record, size);
    sampling->missing--;
}

static int stop_when_done(void *context)
{
    return ((struct sampling *)context)->missing ? 0 : -ECANCELED;
}

void thread_dump_sample(struct thread_dump *dump)
{
    struct sampling sampling = {.dump = dump};
    VEC_FOREACH (thread, dump)
        sampling.missing += !thread->is_settled;
    if (sampling.missing == 0)
        return;
    const struct stack_settings settings = {
        .skips_kernel = true, .source = STACKS_FOR_DUMP, .sample_hertz = HERTZ};
    struct probe probe = stack_probe(&settings);
    probe.decode = take_sample;
    struct probe_run run = {.probe = &probe, .settings = &settings, .context = &sampling};
    AUTO(trace_close)
    struct trace_session trace = {.on_pause = stop_when_done, .context = &sampling};
    trace_add(&trace, &run);
    const struct trace_scope scope = {.host = dump->target->host, .target = dump->target};
    if (trace_start(&trace, &scope, NULL) < 0)
        return;
    for (size_t i = 0; i < dump->processes->count; i++) {
        struct job_head job = job_for_process(&dump->processes->items[i], 0);
        stack_probe_plan(&run, &job.image, &dump->facts[i].plan);
    }
    sampling.planned_usec = monotonic_usec();
    trace_wait(&trace, sampling.planned_usec + PATIENCE_USEC, NULL, NULL);
}
