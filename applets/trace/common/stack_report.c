#include "applets/trace/common/stack_report.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/ephemeral.h"
#include "base/file.h"
#include "base/new_file.h"
#include "base/text.h"
#include "output/flame_graph.h"
#include "output/record.h"
#include "trace/probes/stacks/stacks.h"

enum {
    DEFAULT_TOP = 20,
    /* The container, the process and the delimiter. */
    EXTRA_FRAMES = 3,
};

struct report {
    struct invocation *call;
    struct tracer tracer;
    struct stack_profile profile;
    uint64_t top;
    const char *svg_path;
    struct new_file svg_file;
    struct flame_graph graph;
};

static void report_close(struct report *report)
{
    for (size_t i = 0; i < report->graph.count; i++)
        free(report->graph.stacks[i].frames);
    free(report->graph.stacks);
    tracer_close(&report->tracer);
    stack_profile_close(&report->profile);
    new_file_discard(&report->svg_file);
}

static int read_arguments(struct report *report)
{
    struct invocation *call = report->call;
    struct stack_settings *settings = &report->profile.settings;
    settings->skips_kernel = option_given(call, 'U');
    settings->skips_user = option_given(call, 'K');
    if (settings->skips_kernel && settings->skips_user)
        return usage_error(call, "choose -U or -K");
    report->svg_path = option_value(call, 'o');
    int layouts = call->out->json + option_given(call, 'f') + (report->svg_path != NULL);
    if (layouts > 1)
        return usage_error(call, "choose one of -f, --svg and --json");
    report->top = layouts ? UINT64_MAX : DEFAULT_TOP;
    const char *duration = operand_at(call, 0);
    return (duration ? argument_window(call, "DURATION", duration, &report->tracer.duration_usec)
                     : 0)
               ?: argument_number(call, "--top", option_value(call, OPTION_TOP), 1, STACKS_MAX,
                                  &report->top)
               ?: argument_number(call, "-p", option_value(call, 'p'), 1, INT32_MAX,
                                  &report->tracer.only_pid);
}

/* Before tracing, so that a wrong path does not cost the profile. */
static int open_svg(struct report *report)
{
    if (!report->svg_path || text_equal(report->svg_path, "-"))
        return 0;
    if (host_is_ephemeral())
        return usage_error(report->call, "a file written here would vanish with this pod; use "
                                         "`--svg - >FILE`");
    return new_file_open(report->svg_path, 0644, &report->svg_file, report->call->err);
}

/* Leaves the stacks to show, with weights in the unit shown. Returns the total of all that match.
 */
static uint64_t select_stacks(struct report *report, size_t *matching)
{
    struct stack_profile *profile = &report->profile;
    uint64_t total = 0, only_pid = report->tracer.only_pid;
    size_t kept = 0;
    VEC_FOREACH (stack, profile) {
        stack->weight /= profile->settings.sample_hertz ? 1 : NSEC_PER_USEC;
        bool matches = stack->weight > 0 && (!only_pid || stack->pid == (pid_t)only_pid);
        total += matches ? stack->weight : 0;
        *matching += matches;
        if (matches && kept < report->top)
            profile->items[kept++] = *stack;
        else
            free(stack->frames);
    }
    profile->count = kept;
    return total;
}

static bool is_delimited(const struct report *report, const struct named_stack *stack)
{
    return option_given(report->call, 'd') && stack->kernel_depth > 0 &&
           stack->kernel_depth < stack->depth;
}

/* The heaviest comes last, as in BCC, where a terminal leaves it in view. */
static void write_text(const struct report *report, uint64_t total)
{
    struct output *out = report->call->out;
    for (size_t n = report->profile.count; n-- > 0;) {
        const struct named_stack *stack = &report->profile.items[n];
        output_newline(out);
        for (size_t i = 0; i < stack->depth; i++) {
            if (i == stack->kernel_depth && is_delimited(report, stack))
                output_line(out, "    --");
            output_line(out, "    %s", stack->frames[i]);
        }
        output_text(out, "    %-16s %s (%d)", "-", stack->comm, stack->pid);
        if (!report->call->target)
            output_text(out, " in %s", trace_owner_name(stack->owner));
        output_newline(out);
        output_line(out, "        %" PRIu64 " (%.1f%%)", stack->weight,
                    100 * (double)stack->weight / (double)total);
    }
}

static void write_frames(struct output *out, const char *key, const char *const *frames,
                         size_t count)
{
    record_begin_array(out, key);
    for (size_t i = 0; i < count; i++)
        record_field(out, NULL, value_text(frames[i]));
    record_end(out);
}

static void write_json(const struct report *report, uint64_t total)
{
    struct output *out = report->call->out;
    const struct trace_session *trace = &report->tracer.trace;
    const char *key = report->profile.settings.sample_hertz ? "samples" : "off_cpu_usec";
    record_begin_object(out, NULL);
    record_field(out, "elapsed_usec", value_uint(trace->stopped_usec - trace->started_usec));
    record_field(out, key, value_uint(total));
    record_field(out, "lost", value_uint(trace_lost(trace)));
    record_begin_array(out, "stacks");
    VEC_FOREACH (stack, &report->profile) {
        record_begin_object(out, NULL);
        record_field(out, "container", stack->owner ? value_text(stack->owner->name) : NO_VALUE);
        record_field(out, "pid", value_int(stack->pid));
        record_field(out, "host_pid", value_int(stack->host_pid));
        record_field(out, "comm", value_text(stack->comm));
        record_field(out, key, value_uint(stack->weight));
        write_frames(out, "kernel", stack->frames, stack->kernel_depth);
        write_frames(out, "user", stack->frames + stack->kernel_depth,
                     stack->depth - stack->kernel_depth);
        record_end(out);
    }
    record_end(out);
    record_end(out);
}

static void fold(struct report *report)
{
    struct flame_graph *graph = &report->graph;
    graph->unit = report->profile.settings.sample_hertz ? FLAME_SAMPLES : FLAME_USEC_OFF_CPU;
    graph->stacks = xcalloc(report->profile.count, sizeof(*graph->stacks));
    VEC_FOREACH (stack, &report->profile) {
        struct flame_stack *folded = &graph->stacks[graph->count++];
        folded->weight = stack->weight;
        folded->frames = xcalloc(stack->depth + EXTRA_FRAMES, sizeof(*folded->frames));
        if (!report->call->target)
            folded->frames[folded->depth++] = trace_owner_name(stack->owner);
        folded->frames[folded->depth++] = stack->comm;
        folded->user_start = folded->depth;
        for (size_t i = stack->depth; i-- > 0;) {
            if (i + 1 == stack->kernel_depth && is_delimited(report, stack))
                folded->frames[folded->depth++] = "-";
            folded->frames[folded->depth++] = stack->frames[i];
        }
        folded->kernel_start = folded->depth - stack->kernel_depth;
    }
    flame_graph_sort(graph);
}

static void join_frames(const struct flame_stack *stack, bool marks_kernel, struct buffer *line)
{
    buffer_set_length(line, 0);
    for (size_t i = 0; i < stack->depth; i++) {
        buffer_add_text(line, i ? ";" : "");
        /* Java's names hold semicolons, which would split the frame. */
        for (const char *c = stack->frames[i]; *c; c++)
            buffer_add_char(line, *c == ';' ? ':' : *c);
        buffer_add_text(line, marks_kernel && i >= stack->kernel_start ? "_[k]" : "");
    }
}

static void write_folded(const struct report *report)
{
    const struct flame_graph *graph = &report->graph;
    bool marks_kernel = option_given(report->call, 'a');
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer next = {0};
    uint64_t weight = 0;
    for (size_t i = 0; i < graph->count; i++) {
        weight += graph->stacks[i].weight;
        join_frames(&graph->stacks[i], marks_kernel, &line);
        if (i + 1 < graph->count) {
            join_frames(&graph->stacks[i + 1], marks_kernel, &next);
            if (text_equal(line.data, next.data))
                continue;
        }
        output_line(report->call->out, "%s %" PRIu64, buffer_text(&line), weight);
        weight = 0;
    }
}

static int write_svg(struct report *report, const char *elapsed)
{
    struct invocation *call = report->call;
    AUTO_FREE char *title =
        xasprintf("%s of %s, %s",
                  report->graph.unit == FLAME_USEC_OFF_CPU ? "Time off the CPU" : "CPU profile",
                  call->target ? call->target->container.name : "every container", elapsed);
    AUTO_BUFFER struct buffer svg = {0};
    report->graph.title = title;
    flame_graph_render(&report->graph, &svg);
    if (!report->svg_file.stream) {
        output_raw(call->out, svg.data, svg.length);
        return 0;
    }
    int result = file_write_all(fileno(report->svg_file.stream), svg.data, svg.length);
    if (result < 0)
        return error_system(call->err, result, "cannot write %s", report->svg_path);
    return new_file_commit(&report->svg_file, true, call->err);
}

static int write_report(struct report *report)
{
    struct invocation *call = report->call;
    const struct trace_session *trace = &report->tracer.trace;
    struct short_text elapsed = format_duration(trace->stopped_usec - trace->started_usec);
    size_t matching = 0;
    uint64_t total = select_stacks(report, &matching);
    int result = 0;
    fold(report);
    if (call->out->json)
        write_json(report, total);
    else if (report->svg_path)
        result = write_svg(report, elapsed.text);
    else if (option_given(call, 'f'))
        write_folded(report);
    else
        write_text(report, total);
    result = result ?: output_flush(call->out, call->err);

    if (report->profile.kernel_problem.status)
        output_warn("kernel frames have no names: %s", report->profile.kernel_problem.message);
    if (report->profile.symbolizer.has_timed_out)
        output_warn("some frames have no names: a process or its files did not answer in time");
    if (report->profile.symbolizer.has_passed_limit)
        output_warn("some frames have no names: a symbol table or a memory map is too large");
    warn_of_gaps(trace, trace_lost(trace));
    output_warn("%s %s in %s; %zu of %zu stacks shown",
                report->profile.settings.sample_hertz ? short_text_of("%" PRIu64, total).text
                                                      : format_duration(total).text,
                report->profile.settings.sample_hertz ? "samples" : "off the CPU", elapsed.text,
                report->profile.count, matching);
    return result;
}

int stack_report_run(struct invocation *call, struct stack_settings settings)
{
    AUTO(report_close)
    struct report report = {
        .call = call,
        .tracer = {.call = call,
                   .subject = settings.sample_hertz ? "stacks on the CPU" : "time off the CPU"},
        .profile.settings = settings,
    };
    struct tracer *tracer = &report.tracer;
    trace_add(&tracer->trace, stack_profile_prepare(&report.profile, call->host));
    int result = read_arguments(&report) ?: open_svg(&report) ?: tracer_open(tracer);
    if (result < 0)
        return result;
    tracer_announce(tracer);
    int ran = trace_wait(&tracer->trace, tracer->deadline_usec, NULL, call->err);
    trace_stop(&tracer->trace);
    return probe_check(&report.profile.run, call->err) ?: write_report(&report) ?: ran;
}
