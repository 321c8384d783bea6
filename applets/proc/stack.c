#include "applets/common/processes.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "cli/options.h"
#include "collect/proc/threads.h"
#include "kernel/syscall_names.h"
#include "output/record.h"

enum {
    NAMED_THREADS_MAX = 8
};

struct trace {
    const struct process *process;
    struct thread thread;
    /* The system call's name on the first line, then a line for each frame; NULL if unknown. */
    char *calls;
};

struct traces {
    struct invocation *call;
    VEC_OF(struct trace);
};

struct group {
    const struct trace *first;
    size_t count;
};

static void traces_free(struct traces *traces)
{
    VEC_FOREACH (trace, traces)
        free(trace->calls);
    VEC_FREE(traces);
}

static bool has_native_calls(int pid_fd, pid_t tid)
{
    AUTO_BUFFER struct buffer auxv = {0};
    return file_read(pid_fd, short_text_of("task/%d/auxv", tid).text, SMALL_FILE_MAX, &auxv) == 0 &&
           !syscall_abi_is_foreign(auxv.data, auxv.length);
}

static void add_system_call(struct buffer *reply, const char *text, bool is_native)
{
    uint64_t number;
    /* Otherwise it reads "running", or -1 for a thread that sleeps in a fault. */
    if (scan_u64(&text, &number) == 0) {
        const char *name = is_native ? syscall_name(number) : NULL;
        buffer_add_text(reply, name ?: short_text_of("#%d", (int)number).text);
    }
    buffer_add_char(reply, '\n');
}

/* These files take the lock that execve() holds, so they can block. */
static int read_calls(void *context, size_t job, struct buffer *reply)
{
    const struct traces *traces = context;
    const struct trace *trace = &traces->items[job];
    pid_t tid = trace->thread.host_tid;
    AUTO_CLOSE int pid_fd = process_reopen(traces->call->host->proc_fd, trace->process);
    AUTO_BUFFER struct buffer text = {0};
    int result = pid_fd < 0 ? pid_fd
                            : file_read(pid_fd, short_text_of("task/%d/syscall", tid).text,
                                        SMALL_FILE_MAX, &text);
    if (result < 0)
        return result;
    add_system_call(reply, buffer_text(&text), has_native_calls(pid_fd, tid));
    result = file_read(pid_fd, short_text_of("task/%d/stack", tid).text, SMALL_FILE_MAX, &text);
    char *cursor = text.data;
    for (char *line; result == 0 && cursor && (line = text_next_line(&cursor));) {
        const char *frame = text_after(strstr(line, "] ") ?: "", "] ") ?: line;
        buffer_printf(reply, "%.*s\n", (int)strcspn(frame, "+"), frame);
    }
    return result;
}

static void store_calls(void *context, size_t job, int result, const struct buffer *reply)
{
    struct traces *traces = context;
    struct trace *trace = &traces->items[job];
    if (reply->length > 0)
        trace->calls = xstrdup(reply->data);
    /* A kernel without CONFIG_STACKTRACE has no such file, which is not a thread that has gone. */
    if (result < 0 && (reply->length > 0 || !errno_is_gone(result)))
        output_explain_unknown(
            traces->call->out, "cannot read /proc/%d/task/%d/%s: %s%s", trace->process->host_pid,
            trace->thread.host_tid, reply->length ? "stack" : "syscall", strerror(-result),
            errno_is_denied(result) ? " (it takes CAP_SYS_PTRACE and CAP_SYS_ADMIN)" : "");
}

static int compare_likeness(const struct trace *a, const struct trace *b)
{
    return COMPARE(a->thread.stat.state, b->thread.stat.state)
               ?: strcmp(a->thread.wchan, b->thread.wchan) ?: strcmp(a->calls ?: "", b->calls ?: "");
}

static int compare_traces(const void *left, const void *right)
{
    const struct trace *a = left;
    const struct trace *b = right;
    return compare_likeness(a, b) ?: COMPARE(a->thread.tid, b->thread.tid);
}

/* Threads that cannot be woken come first, as they are the usual reason for asking. */
static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    return COMPARE(b->first->thread.stat.state == 'D', a->first->thread.stat.state == 'D')
               ?: COMPARE(b->count, a->count) ?: COMPARE(a->first->thread.tid, b->first->thread.tid);
}

static void record_group(struct output *out, const struct group *group, const char *system_call,
                         char *frames)
{
    const struct thread *thread = &group->first->thread;
    record_begin_object(out, NULL);
    record_field(out, "state", value_text((char[]){thread->stat.state, '\0'}));
    record_field(out, "wchan", value_text(*thread->wchan ? thread->wchan : NULL));
    record_field(out, "syscall", value_optional_text(*system_call ? system_call : NULL));
    record_begin_array(out, "stack");
    for (char *frame; frames && (frame = text_next_line(&frames));)
        record_field(out, NULL, value_text(frame));
    record_end(out);
    record_begin_array(out, "threads");
    for (const struct trace *trace = group->first; trace < group->first + group->count; trace++) {
        record_begin_object(out, NULL);
        record_field(out, "pid", value_int(trace->process->pid));
        record_field(out, "tid", value_int(trace->thread.tid));
        record_field(out, "host_tid", value_int(trace->thread.host_tid));
        record_field(out, "comm", value_text(trace->thread.stat.comm));
        record_end(out);
    }
    record_end(out);
    record_end(out);
}

static void print_group(struct output *out, const struct group *group, const char *system_call,
                        char *frames)
{
    const struct thread *thread = &group->first->thread;
    const char *no_call = group->first->calls ? "-" : "?";
    output_style(out, STYLE_BOLD);
    output_text(out, "%zu thread%s  state %c  wchan %s  syscall %s", group->count,
                group->count == 1 ? "" : "s", thread->stat.state,
                *thread->wchan ? thread->wchan : "?", *system_call ? system_call : no_call);
    output_style(out, STYLE_PLAIN);
    output_newline(out);
    for (size_t i = 0; i < MIN(group->count, NAMED_THREADS_MAX); i++)
        output_text(out, "%s%d/%d (%s)", i ? ", " : "  ", group->first[i].process->pid,
                    group->first[i].thread.tid, group->first[i].thread.stat.comm);
    if (group->count > NAMED_THREADS_MAX)
        output_text(out, " and %zu more", group->count - NAMED_THREADS_MAX);
    output_newline(out);
    for (char *frame; frames && (frame = text_next_line(&frames));)
        output_line(out, "    %s", frame);
}

static void write_groups(struct output *out, struct traces *traces)
{
    VEC_SORT(traces, compare_traces);
    struct {
        VEC_OF(struct group);
    } groups = {0};
    VEC_FOREACH (trace, traces) {
        if (groups.count == 0 || compare_likeness(groups.items[groups.count - 1].first, trace) != 0)
            VEC_PUSH(&groups, {trace, 0});
        groups.items[groups.count - 1].count++;
    }
    VEC_SORT(&groups, compare_groups);
    record_begin_array(out, NULL);
    VEC_FOREACH (group, &groups) {
        AUTO_FREE char *calls = xstrdup(group->first->calls ?: "");
        char *frames = calls;
        const char *system_call = strsep(&frames, "\n");
        if (group != groups.items)
            output_newline(out);
        (out->json ? record_group : print_group)(out, group, system_call, frames);
    }
    record_end(out);
    VEC_FREE(&groups);
}

static int run(struct invocation *call)
{
    AUTO_PROCESSES struct process_list processes = {0};
    int result = call->operands.count
                     ? argument_process(call, operand_at(call, 0), VEC_ADD(&processes))
                     : processes_collect(call->target, PROCESS_STATUS, &processes, call->err);
    if (result < 0)
        return result;
    AUTO(traces_free) struct traces traces = {.call = call};
    AUTO(thread_list_free) struct thread_list threads = {0};
    VEC_FOREACH (process, &processes) {
        result = threads_collect(call->target, process, &threads);
        if (result < 0 && !errno_is_gone(result))
            return error_system(call->err, result, "cannot read /proc/%d/task", process->host_pid);
        VEC_FOREACH (thread, &threads)
            VEC_PUSH(&traces, {.process = process, .thread = *thread});
    }
    result = worker_run_batch(&(struct worker_batch){
        .job_count = traces.count,
        .timeout_usec = call->host->timeout_usec,
        .context = &traces,
        .run = read_calls,
        .collect = store_calls,
    });
    if (result < 0)
        return error_system(call->err, result, "cannot start a worker");
    processes_explain(call, &processes);
    write_groups(call->out, &traces);
    return target_check_alive(call->target, call->err);
}

DEFINE_APPLET(stack) = {
    .name = "stack",
    .group = GROUP_PROC,
    .summary = "where each thread is in the kernel, with like threads grouped",
    .operands = "[PID]",
    .description = "Threads are named PID/TID. Nothing is stopped or traced, so a running thread "
                   "shows no system call.",
    .examples = EXAMPLES({"api stack", "what everything is waiting for"},
                         {"api stack 7", "only PID 7's threads"}),
    .max_operands = 1,
    .operand_kind = OPERANDS_PIDS,
    .uses = INSPECT_CAPABILITIES | CAPABILITY(CAP_SYS_ADMIN),
    .run = run,
};
