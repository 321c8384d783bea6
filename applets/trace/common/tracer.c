#include "applets/trace/common/tracer.h"

#include <inttypes.h>
#include <time.h>

#include "applets/common/survey.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "output/record.h"

enum {
    CONTAINER_WIDTH = 20
};

struct short_text format_clock(uint64_t usec)
{
    time_t seconds = usec / USEC_PER_SEC;
    struct tm local = {0};
    localtime_r(&seconds, &local);
    return short_text_of("%02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
}

struct short_text format_precise_timestamp(uint64_t usec)
{
    struct short_text whole = format_timestamp(usec);
    return short_text_of("%.*s.%06" PRIu64 "Z", (int)strlen(whole.text) - 1, whole.text,
                         usec % USEC_PER_SEC);
}

static int read_probes(struct invocation *call, enum probe_kind *probes)
{
    static const char *const names[] = {"fentry", "kprobe", "none"};
    const char *given = option_value(call, OPTION_PROBES) ?: names[0];
    for (*probes = 0; *probes < ARRAY_LENGTH(names); (*probes)++)
        if (text_equal(given, names[*probes]))
            return 0;
    return usage_error(call, "--probes takes fentry, kprobe or none, not '%s'", given);
}

const struct trace_owner *tracer_owner(const struct tracer *tracer, const struct task_event *event)
{
    return trace_names_find(&tracer->trace.names, event->head.cgroup)->owner;
}

/* In a cgroup and a PID namespace of its own, and gone before its runtime had recorded it. */
static const char *nameless_container(const struct tracer *tracer, const struct task_event *event)
{
    const struct traced_cgroup *cgroup = trace_names_find(&tracer->trace.names, event->head.cgroup);
    bool looks_like_one = !cgroup->owner && !cgroup->is_settled && event->task.pids.at[1];
    return looks_like_one && !tracer->call->target ? cgroup->path : NULL;
}

static void on_event(void *context, const struct record_head *head, size_t size)
{
    struct tracer *tracer = context;
    const struct task_event *event = (const void *)head;
    const struct trace_owner *owner = tracer_owner(tracer, event);
    if (!tracer->filters_itself) {
        bool is_wanted =
            trace_names_want(&tracer->trace.names, owner) || nameless_container(tracer, event);
        if (!is_wanted || (pid_t)event->task.pids.at[0] == tracer->own_pid)
            return;
    }
    if (!tracer->only_pid || trace_owner_pid(owner, &event->task.pids) == (pid_t)tracer->only_pid)
        tracer->print(tracer, event, size);
}

static int on_pause(void *context)
{
    struct tracer *tracer = context;
    int result = output_flush(tracer->call->out, tracer->call->err);
    uint64_t now = monotonic_usec();
    if (now - tracer->lost_checked_usec < USEC_PER_SEC || tracer->trace.stopped_usec)
        return result;
    uint64_t lost = trace_lost(&tracer->trace);
    if (lost > tracer->lost_reported)
        output_warn("lost %" PRIu64 " events", lost - tracer->lost_reported);
    tracer->lost_reported = lost;
    tracer->lost_checked_usec = now;
    return result;
}

int tracer_open(struct tracer *tracer, struct trace_program *program)
{
    struct invocation *call = tracer->call;
    const char *duration = option_value(call, OPTION_DURATION);
    int result = read_probes(call, &program->best_probes);
    if (result == 0 && duration)
        result = argument_window(call, "--duration", duration, &tracer->duration_usec);
    if (result < 0)
        return result;
    const struct trace_scope scope = {call->host, call->target, call->target_spec,
                                      option_given(call, OPTION_HOST)};
    if (scope.target && scope.with_host)
        return usage_error(call, "--host is for a trace with no target");
    if (tracer->print)
        tracer->trace.consumer = (struct trace_consumer){tracer, on_event, on_pause};
    tracer->clock_offset_usec = realtime_usec() - monotonic_usec();
    tracer->own_pid = getpid();
    return trace_open(&tracer->trace, &scope, program, call->err);
}

void tracer_close(struct tracer *tracer)
{
    trace_close(&tracer->trace);
}

void announce_tracing(const struct invocation *call, const char *subject, uint64_t duration_usec)
{
    interrupts_catch();
    const struct container *container = call->target ? &call->target->container : NULL;
    output_warn("tracing %s in %s%s%s%s; Ctrl-C ends it", subject,
                container ? container->name : "every container",
                container && !container_is_live(container) ? ", once it starts," : "",
                duration_usec ? " for " : "",
                duration_usec ? format_duration(duration_usec).text : "");
}

void tracer_announce(struct tracer *tracer)
{
    tracer->deadline_usec =
        tracer->duration_usec ? tracer->trace.started_usec + tracer->duration_usec : NO_DEADLINE;
    announce_tracing(tracer->call, tracer->subject, tracer->duration_usec);
}

static void warn_of_unseen(const struct trace_names *names)
{
    AUTO_BUFFER struct buffer without_cgroup = {0};
    AUTO_BUFFER struct buffer without_io = {0};
    VEC_FOREACH (owner, &names->owners)
        if ((*owner)->lacks_cgroup || (*owner)->lacks_io)
            buffer_join((*owner)->lacks_cgroup ? &without_cgroup : &without_io, ", ",
                        (*owner)->name);
    if (without_cgroup.length > 0)
        output_warn("with no cgroup of their own, these count as the host unless they are the "
                    "target: %s",
                    without_cgroup.data);
    if (without_io.length > 0)
        output_warn("with no io controller, the I/O of these is charged to an ancestor: %s",
                    without_io.data);
}

void warn_of_gaps(const struct trace *trace, uint64_t lost)
{
    if (!trace->names.scope.target)
        warn_of_unseen(&trace->names);
    if (trace->names.problem.status)
        output_warn("containers may be missing: %s", trace->names.problem.message);
    if (lost > 0)
        output_warn("lost %" PRIu64 " events, so the results are incomplete", lost);
}

int tracer_stream(struct tracer *tracer, const char *header)
{
    struct invocation *call = tracer->call;
    struct trace *trace = &tracer->trace;
    tracer_announce(tracer);
    if (header) {
        output_text(call->out, "%s%s", tracer->shows_clock ? "TIME     " : "",
                    tracer->shows_elapsed ? "TIME(s)     " : "");
        if (!call->target)
            tracer_column(tracer, -CONTAINER_WIDTH, "CONTAINER");
        output_line(call->out, "%s", header);
    }
    int result = trace_run_until(trace, tracer->deadline_usec, call->err);
    if (result < 0 && call->err->status != STATUS_NO_TARGET)
        return result;
    result = trace_stop(trace) ?: result;
    warn_of_gaps(trace, 0);
    output_warn("%" PRIu64 " event%s in %s, %" PRIu64 " lost", tracer->rows,
                tracer->rows == 1 ? "" : "s",
                format_duration(trace->stopped_usec - trace->started_usec).text, trace_lost(trace));
    return result;
}

struct value tracer_pid(const struct tracer *tracer, const struct task_event *event,
                        const struct traced_pids *pids)
{
    if (nameless_container(tracer, event))
        return value_int(pids->at[1]);
    return value_int(trace_owner_pid(tracer_owner(tracer, event), pids));
}

struct short_text tracer_comm(const struct traced_task *task)
{
    return short_text_of("%.*s", TASK_COMM_SIZE, task->comm);
}

struct short_text tracer_cell(struct value value)
{
    AUTO_BUFFER struct buffer text = {0};
    value_format(&text, NULL, value);
    return short_text_of("%s", buffer_text(&text));
}

void tracer_column(struct tracer *tracer, int width, const char *text)
{
    output_padded(tracer->call->out, width, text);
    output_text(tracer->call->out, " ");
}

static void begin_row(struct tracer *tracer, const struct task_event *event, const char *name,
                      bool has_process)
{
    struct output *out = tracer->call->out;
    uint64_t usec = event->head.time_nsec / NSEC_PER_USEC;
    tracer->rows++;
    if (!out->json) {
        if (tracer->shows_clock)
            tracer_column(tracer, -8, format_clock(usec + tracer->clock_offset_usec).text);
        if (tracer->shows_elapsed)
            output_text(out, "%-11.6f ",
                        (double)(usec - MIN(usec, tracer->trace.started_usec)) / USEC_PER_SEC);
        if (!tracer->call->target)
            tracer_column(tracer, -CONTAINER_WIDTH, name ?: trace_owner_name(NULL));
        return;
    }
    const struct traced_task *task = &event->task;
    record_begin_object(out, NULL);
    record_field(out, "time",
                 value_text(format_precise_timestamp(usec + tracer->clock_offset_usec).text));
    record_field(out, "container", value_optional_text(name));
    record_field(out, "pid", has_process ? tracer_pid(tracer, event, &task->pids) : NO_VALUE);
    record_field(out, "host_pid", has_process ? value_int(task->pids.at[0]) : NO_VALUE);
    record_field(out, "comm", has_process ? value_text(tracer_comm(task).text) : NO_VALUE);
}

void tracer_begin_row(struct tracer *tracer, const struct task_event *event)
{
    const struct trace_owner *owner = tracer_owner(tracer, event);
    const char *path = nameless_container(tracer, event);
    AUTO_FREE char *as_target = path ? xasprintf("cgroup:%s", path) : NULL;
    begin_row(tracer, event, owner ? owner->name : as_target, true);
}

void tracer_begin_row_of(struct tracer *tracer, const struct task_event *event,
                         const struct trace_owner *owner)
{
    begin_row(tracer, event, owner ? owner->name : NULL,
              event->task.pids.at[0] && owner == tracer_owner(tracer, event));
}

void tracer_end_row(struct tracer *tracer)
{
    if (tracer->call->out->json)
        record_end(tracer->call->out);
    else
        output_newline(tracer->call->out);
}
