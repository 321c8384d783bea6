#include "execsnoop.h"

#include <regex.h>

#include "applets/trace/common/tracer.h"
#include "base/alloc.h"
#include "execsnoop.skel.h"
#include "output/record.h"

enum {
    OPTION_MAX_ARGS = FIRST_TRACER_OPTION
};

struct pattern {
    regex_t regex;
    bool is_set;
};

struct choices {
    struct pattern name, line;
    uint64_t uid, parent, max_args;
};

static void choices_free(struct choices *choices)
{
    if (choices->name.is_set)
        regfree(&choices->name.regex);
    if (choices->line.is_set)
        regfree(&choices->line.regex);
}

static int read_pattern(struct invocation *call, int key, struct pattern *pattern)
{
    const char *text = option_value(call, key);
    pattern->is_set = text && regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB) == 0;
    if (text && !pattern->is_set)
        return usage_error(call, "-%c takes a regular expression, and '%s' is none", key, text);
    return 0;
}

static bool matches(const struct pattern *pattern, const char *text)
{
    return !pattern->is_set || regexec(&pattern->regex, text, 0, NULL, 0) == 0;
}

/* Returns whether some are left out. */
static bool split_args(const struct exec_event *event, size_t size, uint64_t most,
                       struct string_list *args)
{
    const char *next = event->args, *end = (const char *)event + size;
    while (next < end && args->count < most) {
        VEC_PUSH(args, xstrndup(next, end - next));
        next += strlen(args->items[args->count - 1]) + 1;
    }
    return event->is_cut || next < end;
}

/* The program's path stands for argv[0], as in BCC. */
static void join_args(const struct exec_event *event, const struct string_list *args, bool quotes,
                      struct buffer *line)
{
    for (size_t i = 0; i < MAX(args->count, 1); i++) {
        bool is_path = i == 0 && (!event->is_script || args->count == 0);
        bool is_quoted = quotes && i > 0;
        buffer_add_text(line, is_quoted ? " \"" : i > 0 ? " " : "");
        for (const char *c = is_path ? event->path : args->items[i]; *c; c++) {
            if (is_quoted && *c == '"')
                buffer_add_char(line, '\\');
            buffer_add_char(line, *c);
        }
        buffer_add_text(line, is_quoted ? "\"" : "");
    }
}

static void write_fields(struct output *out, const struct exec_event *event, struct value parent,
                         const struct string_list *args, bool is_cut)
{
    record_field(out, "ppid", parent);
    record_field(out, "host_uid", value_uint(event->base.task.host_uid));
    record_field(out, "path", value_text(event->path));
    record_field(out, "error",
                 event->result ? value_optional_text(strerrorname_np(-event->result)) : NO_VALUE);
    record_begin_array(out, "args");
    VEC_FOREACH (arg, args)
        record_field(out, NULL, value_text(*arg));
    record_end(out);
    record_field(out, "args_cut", value_bool(is_cut));
}

static void print(struct tracer *tracer, const struct task_event *base, size_t size)
{
    const struct exec_event *event = (const void *)base;
    const struct choices *choices = tracer->context;
    struct invocation *call = tracer->call;
    struct value parent = tracer_pid(tracer, base, &event->parent);
    AUTO(string_list_free) struct string_list args = {0};
    AUTO_BUFFER struct buffer line = {0};
    bool is_cut = split_args(event, size, choices->max_args, &args);
    join_args(event, &args, option_given(call, 'q'), &line);
    if (!matches(&choices->name, tracer_comm(&base->task).text) ||
        !matches(&choices->line, buffer_text(&line)) ||
        (option_given(call, 'u') && base->task.host_uid != choices->uid) ||
        (option_given(call, 'P') && parent.integer != (int64_t)choices->parent))
        return;

    tracer_begin_row(tracer, base);
    if (call->out->json)
        write_fields(call->out, event, parent, &args, is_cut);
    if (option_given(call, 'U'))
        output_text(call->out, "%-6u ", base->task.host_uid);
    tracer_column(tracer, -16, tracer_comm(&base->task).text);
    output_text(call->out, "%-7s %-7s %3d %s%s",
                tracer_cell(tracer_pid(tracer, base, &base->task.pids)).text,
                tracer_cell(parent).text, event->result, buffer_text(&line), is_cut ? " ..." : "");
    tracer_end_row(tracer);
}

static int run(struct invocation *call)
{
    AUTO(choices_free) struct choices choices = {.max_args = EXEC_ARGS_SIZE};
    AUTO_TRACER struct tracer tracer = {
        .call = call,
        .subject = "execs",
        .context = &choices,
        .shows_clock = option_given(call, 'T'),
        .shows_elapsed = option_given(call, 't'),
        .print = print,
    };
    struct trace_program program = {
        .elf_bytes = execsnoop_bpf__elf_bytes,
        .left_out = option_given(call, 'x') ? NULL : "on_failure",
        .ring_bytes = 8 * MIB,
    };
    AUTO_FREE char *header = xasprintf("%sPCOMM            PID     PPID    RET ARGS",
                                       option_given(call, 'U') ? "UID    " : "");
    return read_pattern(call, 'n', &choices.name)
               ?: read_pattern(call, 'l', &choices.line)
               ?: argument_number(call, "-u", option_value(call, 'u'), 0, UINT32_MAX, &choices.uid)
               ?: argument_number(call, "-P", option_value(call, 'P'), 0, INT32_MAX, &choices.parent)
               ?: argument_number(call, "--max-args", option_value(call, OPTION_MAX_ARGS), 1,
                                  EXEC_ARGS_SIZE, &choices.max_args)
               ?: tracer_open(&tracer, &program)
               ?: tracer_stream(&tracer, header);
}

static const struct option_spec options[] = {
    {'x', "fails", NULL, "include execs that fail"},
    {'T', "time", NULL, "add the time of day"},
    {'t', "timestamp", NULL, "add the seconds since the start"},
    {'q', "quote", NULL, "put quotes around each argument"},
    {'n', "name", "REGEX", "only commands whose name matches"},
    {'l', "line", "REGEX", "only commands whose arguments match"},
    {'U', "print-uid", NULL, "add the user id, as the host sees it"},
    {'u', "uid", "UID", "only this user id"},
    {'P', "ppid", "PID", "only the children of this process"},
    {OPTION_MAX_ARGS, "max-args", "N", "show at most this many arguments"},
    DURATION_OPTION,
    HOST_OPTION,
    {0},
};

DEFINE_APPLET(execsnoop) = {
    .name = "execsnoop",
    .group = GROUP_TRACE,
    .summary = "each program that is started, with its arguments",
    .description = "Prints a line for each exec, with the PIDs that the container sees. It follows "
                   "the container across restarts, so it shows what a crash loop runs.",
    .examples = EXAMPLES({"api execsnoop -T", "what it starts, health checks included"},
                         {"execsnoop -x --duration 1m", "every container, with failed execs"}),
    .options = options,
    .flags = TRACER_FLAGS,
    .uses = TRACE_CAPABILITIES,
    .run = run,
};
