#include "opensnoop.h"

#include "applets/common/survey.h"
#include "applets/trace/common/tracer.h"
#include "base/alloc.h"
#include "opensnoop.skel.h"
#include "output/record.h"

static void print(struct tracer *tracer, const struct task_event *base, size_t size)
{
    const struct open_event *event = (const void *)base;
    const uint64_t *uid = tracer->context;
    struct invocation *call = tracer->call;
    struct output *out = call->out;
    struct short_text comm = tracer_comm(&base->task);
    if (!strstr(comm.text, option_value(call, 'n') ?: "") ||
        (option_given(call, 'u') && base->task.host_uid != *uid))
        return;
    const char *path = size > offsetof(struct open_event, path) ? event->path : NULL;
    int error = MAX(-event->result, 0);

    tracer_begin_row(tracer, base);
    if (out->json) {
        record_field(out, "host_uid", value_uint(base->task.host_uid));
        record_field(out, "path", value_text(path));
        record_field(out, "fd", error ? NO_VALUE : value_int(event->result));
        /* A call that a signal interrupts ends with a code that has no name outside the kernel. */
        record_field(out, "error",
                     error ? value_text(strerrorname_np(error) ?: "EINTR") : NO_VALUE);
        record_field(out, "errno", value_int(error));
        record_field(out, "flags", value_uint(event->flags));
    }
    if (option_given(call, 'U'))
        output_text(out, "%-6u ", base->task.host_uid);
    tracer_column(tracer, -7, tracer_cell(tracer_pid(tracer, base, &base->task.pids)).text);
    tracer_column(tracer, -16, comm.text);
    output_text(out, "%4d %3d ", MAX(event->result, -1), error);
    if (option_given(call, 'e'))
        output_text(out, "%08o ", event->flags);
    output_text(out, "%s", path ?: "?");
    tracer_end_row(tracer);
}

static int run(struct invocation *call)
{
    uint64_t uid = 0;
    AUTO_TRACER struct tracer tracer = {
        .call = call,
        .subject = "opens",
        .context = &uid,
        .shows_elapsed = option_given(call, 'T'),
        .print = print,
    };
    struct open_settings settings = {.only_failures = option_given(call, 'x')};
    struct trace_program program = {opensnoop_bpf__elf_bytes, &settings, sizeof(settings),
                                    .ring_bytes = 8 * MIB};
    AUTO_FREE char *header = xasprintf("%sPID     COMM               FD ERR %sPATH",
                                       option_given(call, 'U') ? "UID    " : "",
                                       option_given(call, 'e') ? "FLAGS    " : "");
    const char *duration = option_value(call, 'd');
    return (duration ? argument_window(call, "-d", duration, &tracer.duration_usec) : 0)
               ?: argument_number(call, "-p", option_value(call, 'p'), 1, INT32_MAX, &tracer.only_pid)
               ?: argument_number(call, "-u", option_value(call, 'u'), 0, UINT32_MAX, &uid)
               ?: tracer_open(&tracer, &program)
               ?: tracer_stream(&tracer, header);
}

static const struct option_spec options[] = {
    {'x', "failed", NULL, "only opens that fail"},
    {'T', "timestamp", NULL, "add the seconds since the start"},
    {'p', "pid", "PID", "only this process, as the container numbers it"},
    {'n', "name", "TEXT", "only processes whose name holds this"},
    {'U', "print-uid", NULL, "add the user id, as the host sees it"},
    {'u', "uid", "UID", "only this user id"},
    {'e', "extended-fields", NULL, "add the flags, in octal"},
    DURATION_OPTION,
    {'d', NULL, "DURATION", "the same"},
    HOST_OPTION,
    {0},
};

DEFINE_APPLET(opensnoop) = {
    .name = "opensnoop",
    .group = GROUP_TRACE,
    .summary = "each file that is opened, or fails to open",
    .description = "Prints a line for each open, creat, openat and openat2, with the path as the "
                   "program gave it. Opens through io_uring are not seen.",
    .examples = EXAMPLES({"api opensnoop -x", "the file that it cannot find"},
                         {"opensnoop -n nginx", "nginx in any container"}),
    .options = options,
    .flags = TRACER_FLAGS,
    .uses = TRACE_CAPABILITIES,
    .run = run,
};
