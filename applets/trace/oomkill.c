#include "oomkill.h"

#include "applets/trace/common/tracer.h"
#include "base/units.h"
#include "oomkill.skel.h"
#include "output/record.h"

static void describe_limit(const struct traced_cgroup *limiting, const struct trace_owner *victim,
                           uint64_t bytes, struct buffer *text)
{
    struct short_text size = format_bytes(bytes);
    if (victim && limiting->owner == victim &&
        string_list_contains(&victim->tops[ROLE_MEMORY], limiting->path))
        buffer_printf(text, "its container's limit of %s", size.text);
    else
        buffer_printf(text, "the limit of %s on %s", size.text, limiting->path ?: "a cgroup");
}

static void print(struct tracer *tracer, const struct task_event *base, size_t size)
{
    (void)size;
    const struct oom_event *event = (const void *)base;
    const struct trace_names *names = &tracer->trace.names;
    struct output *out = tracer->call->out;
    const struct traced_cgroup *limiting = trace_names_find(names, event->limiting_cgroup);
    const struct trace_owner *victim = tracer_owner(tracer, base);
    const struct trace_owner *trigger = trace_names_find(names, event->trigger_cgroup)->owner;
    pid_t trigger_pid = trace_owner_pid(trigger, &event->trigger.pids);
    bool is_hosts = event->limiting_cgroup == KEY_NONE;
    uint64_t limit_bytes = event->limit_pages * sysconf(_SC_PAGESIZE);

    tracer_begin_row(tracer, base);
    if (out->json) {
        record_field(out, "constraint", value_text(is_hosts ? "host" : "cgroup"));
        record_field(out, "limited_by", is_hosts ? NO_VALUE : value_text(limiting->path));
        record_field(out, "limit_bytes", is_hosts ? NO_VALUE : value_uint(limit_bytes));
        record_field(out, "inferred", value_bool(event->is_inferred));
        record_begin_object(out, "trigger");
        record_field(out, "container", trigger ? value_text(trigger->name) : NO_VALUE);
        record_field(out, "pid", value_int(trigger_pid));
        record_field(out, "host_pid", value_int(event->trigger.pids.at[0]));
        record_field(out, "comm", value_text(tracer_comm(&event->trigger).text));
        record_end(out);
    }
    AUTO_BUFFER struct buffer limit = {0};
    if (is_hosts)
        buffer_add_text(&limit, "the end of the host's memory");
    else
        describe_limit(limiting, victim, limit_bytes, &limit);
    output_text(out, "Triggered by PID %d (\"%s\")", trigger_pid,
                tracer_comm(&event->trigger).text);
    if (trigger != victim)
        output_text(out, " in %s", trace_owner_name(trigger));
    output_text(out, ", OOM kill of PID %s (\"%s\") in %s, at %s%s",
                tracer_cell(tracer_pid(tracer, base, &base->task.pids)).text,
                tracer_comm(&base->task).text, trace_owner_name(victim), limit.data,
                event->is_inferred ? " (inferred)" : "");
    tracer_end_row(tracer);
}

static int run(struct invocation *call)
{
    AUTO_TRACER struct tracer tracer = {
        .call = call, .subject = "OOM kills", .shows_clock = true, .print = print};
    struct trace_program program = {oomkill_bpf__elf_bytes, .roles = ROLE(ROLE_MEMORY)};
    return tracer_open(&tracer, &program) ?: tracer_stream(&tracer, NULL);
}

static const struct option_spec options[] = {DURATION_OPTION, HOST_OPTION, PROBES_OPTION, {0}};

DEFINE_APPLET(oomkill) = {
    .name = "oomkill",
    .group = GROUP_TRACE,
    .summary = "each OOM kill: the victim, its container, and whose limit it was",
    .description = "The limit is the container's own, a parent cgroup's, or the host's memory. "
                   "Without fentry or kprobes it is inferred from which cgroup was full.",
    .examples = EXAMPLES({"oomkill", "in any container"}, {"api oomkill --json", "for a log"}),
    .options = options,
    .flags = TRACER_FLAGS | APPLET_MEASURES_SANDBOX,
    .uses = TRACE_CAPABILITIES,
    .run = run,
};
