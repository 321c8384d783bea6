#include "throttlesnoop.h"

#include <inttypes.h>

#include "applets/trace/common/tracer.h"
#include "base/text.h"
#include "base/units.h"
#include "output/record.h"
#include "throttlesnoop.skel.h"

static void print_row(struct tracer *tracer, const struct stall_event *event,
                      const struct trace_owner *owner, const char *limited_by)
{
    struct output *out = tracer->call->out;
    struct task_event start = event->base;
    start.head.time_nsec = event->start_nsec;
    uint64_t usec = event->length_nsec / NSEC_PER_USEC;
    *(uint64_t *)tracer->context += usec;

    tracer_begin_row_of(tracer, &start, owner);
    if (out->json) {
        record_field(out, "cpu", value_uint(event->cpu));
        record_field(out, "duration_usec", value_uint(usec));
        record_field(out, "limited_by", value_text(limited_by));
        record_field(out, "inferred", value_bool(tracer->trace.program.probes == PROBES_NONE));
    }
    bool has_task = start.task.pids.at[0] && tracer_owner(tracer, &start) == owner;
    struct value pid = has_task ? tracer_pid(tracer, &start, &start.task.pids) : NO_VALUE;
    tracer_column(tracer, -7, tracer_cell(pid).text);
    tracer_column(tracer, -16, has_task ? tracer_comm(&start.task).text : "-");
    output_text(out, "%3d %9.2f %s", (int)event->cpu, (double)usec / USEC_PER_MSEC,
                limited_by ?: "?");
    tracer_end_row(tracer);
}

static bool lies_beneath(const struct trace_owner *owner, const char *path)
{
    VEC_FOREACH (top, &owner->tops[ROLE_CPU])
        if (path && path_is_within(*top, path))
            return true;
    return false;
}

/* A parent's quota holds each container beneath it, so each gets a row. */
static void print(struct tracer *tracer, const struct task_event *base, size_t size)
{
    (void)size;
    const struct stall_event *event = (const void *)base;
    const struct trace_names *names = &tracer->trace.names;
    const struct traced_cgroup *limiting = trace_names_find(names, event->limiting_cgroup);
    uint64_t rows_before = tracer->rows;
    VEC_FOREACH (each, &names->owners) {
        const struct trace_owner *owner = *each;
        bool is_held = owner == limiting->owner || owner == tracer_owner(tracer, base) ||
                       lies_beneath(owner, limiting->path);
        if (is_held && trace_names_want(names, owner) && (!owner->is_pause || owner->is_target))
            print_row(tracer, event, owner, limiting->path);
    }
    if (tracer->rows == rows_before && !limiting->owner && trace_names_want(names, NULL))
        print_row(tracer, event, NULL, limiting->path);
}

static int run(struct invocation *call)
{
    if (!call->host->cgroups.mounts[CGROUP_CPU].version)
        return error_set(call->err, STATUS_CANNOT_MEASURE,
                         "no cgroup hierarchy has the cpu controller, so there are no quotas");
    uint64_t total_usec = 0;
    AUTO_TRACER struct tracer tracer = {
        .call = call,
        .subject = "CPU-quota stalls",
        .context = &total_usec,
        .shows_clock = true,
        .shows_elapsed = true,
        .print = print,
        .filters_itself = true,
    };
    struct trace_program program = {throttlesnoop_bpf__elf_bytes, .roles = ROLE(ROLE_CPU)};
    int result = tracer_open(&tracer, &program);
    if (result == 0 && tracer.trace.program.probes == PROBES_NONE)
        output_warn("without fentry or kprobes, stalls are inferred from sched_switch");
    result = result ?: tracer_stream(&tracer, "PID     COMM             CPU STALL(ms) LIMITED BY");
    if (result == 0 && call->target && tracer.rows > 0)
        output_warn("stalled for %s, summed over CPUs", format_duration(total_usec).text);
    return result;
}

static const struct option_spec options[] = {DURATION_OPTION, HOST_OPTION, PROBES_OPTION, {0}};

DEFINE_APPLET(throttlesnoop) = {
    .name = "throttlesnoop",
    .group = GROUP_TRACE,
    .summary = "each stall by a CPU quota: its start, its length and whose quota",
    .description = "The kernel throttles each CPU's run queue by itself, so there is a line for "
                   "each CPU, printed when the stall ends. The process is the one that was running "
                   "when it began. The lengths add up to cpu.stat's throttled time.",
    .examples = EXAMPLES({"api throttlesnoop", "to match stalls with slow requests"},
                         {"throttlesnoop --duration 10", "every container"}),
    .options = options,
    .flags = TRACER_FLAGS | APPLET_MEASURES_SANDBOX,
    .uses = TRACE_CAPABILITIES,
    .run = run,
};
