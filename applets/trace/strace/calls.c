#include <inttypes.h>

#include "applets/trace/strace/report.h"
#include "trace/probes/syscalls/arguments.h"

enum {
    RESULT_COLUMN = 39
};

const struct column call_columns[] = {
    {.key = "tid"},   {.key = "host_tid"}, {.key = "syscall"},       {.key = "number"},
    {.key = "abi"},   {.key = "args"},     {.key = "state"},         {.key = "result"},
    {.key = "error"}, {.key = "seccomp"},  {.key = "duration_usec"}, {0},
};

static void print_json(struct tracer *tracer, const struct syscall_event *event)
{
    static const char *const states[] = {
        [CALL_RETURNED] = "returned",
        [CALL_BLOCKED] = "blocked",
        [CALL_UNFINISHED] = "unfinished",
        [CALL_NEVER_RETURNED] = "never_returned",
    };
    const struct syscall_request *request = &event->request;
    AUTO(string_list_free) struct string_list arguments = {0};
    for (size_t slot = 0; slot < SYSCALL_ARGUMENTS; slot++) {
        AUTO_BUFFER struct buffer text = {0};
        if (syscall_format_argument(&text, event, slot))
            VEC_PUSH(&arguments, buffer_take(&text));
    }
    struct short_text name = syscall_label(request->number, request->abi);
    struct short_text error =
        event->error ? syscall_error_name(event->error) : (struct short_text){0};
    bool has_result = event->progress == CALL_RETURNED && !syscall_was_interrupted(event);
    tracer_row(tracer, &event->base,
               (struct value[]){
                   value_int(event->tid),
                   value_int(event->host_tid),
                   value_text(name.text),
                   value_int(request->number),
                   value_text(syscall_abi_name(request->abi) ?: "native"),
                   value_list(&arguments),
                   value_text(states[event->progress]),
                   has_result ? value_int(event->error ? -1 : event->result) : NO_VALUE,
                   event->error ? value_text(error.text) : NO_VALUE,
                   value_bool(event->is_from_seccomp),
                   value_optional(value_figure(event->duration_usec)),
               });
}

static void add_seconds(struct buffer *line, uint64_t usec)
{
    buffer_printf(line, "%" PRIu64 ".%06" PRIu64, usec / USEC_PER_SEC, usec % USEC_PER_SEC);
}

static void add_time(struct buffer *line, unsigned detail, uint64_t usec)
{
    if (detail > 2)
        add_seconds(line, usec);
    else
        buffer_add_text(line, format_clock(usec).text);
    if (detail == 2)
        buffer_printf(line, ".%06" PRIu64, usec % USEC_PER_SEC);
    buffer_add_char(line, ' ');
}

static void add_call(struct buffer *line, const struct syscall_event *event)
{
    buffer_add_text(line, syscall_label(event->request.number, event->request.abi).text);
    buffer_add_char(line, '(');
    for (size_t slot = 0; slot < SYSCALL_ARGUMENTS; slot++) {
        size_t before = line->length;
        buffer_add_text(line, slot ? ", " : "");
        if (!syscall_format_argument(line, event, slot))
            buffer_set_length(line, before);
    }
}

static void add_ending(struct buffer *line, const struct syscall_event *event)
{
    if (event->progress == CALL_BLOCKED || event->progress == CALL_UNFINISHED) {
        buffer_add_text(line,
                        event->progress == CALL_BLOCKED ? " <unfinished ...>" : " <detached ...>");
    } else {
        buffer_add_char(line, ')');
        buffer_repeat(line, ' ', RESULT_COLUMN - MIN(line->length, RESULT_COLUMN));
        buffer_add_text(line, " = ");
        syscall_format_result(line, event);
    }
    if (event->request.abi != ABI_NATIVE)
        buffer_printf(line, " (%s call)", syscall_abi_name(event->request.abi));
    if (!event->is_from_seccomp)
        return;
    if (event->progress == CALL_NEVER_RETURNED)
        buffer_add_text(line, " (denied by seccomp with SIGSYS)");
    else if (event->error && !syscall_was_interrupted(event))
        buffer_add_text(line, " (denied by seccomp)");
    else
        buffer_add_text(line, " (handled by seccomp)");
}

void print_call(struct tracer *tracer, const struct trace_event *base)
{
    const struct syscall_event *event = (const void *)base;
    struct call_layout *layout = tracer->context;
    struct output *out = tracer->call->out;
    if (out->json) {
        print_json(tracer, event);
        return;
    }
    struct buffer *line = &layout->line;
    buffer_set_length(line, 0);
    buffer_printf(line, "[pid %5d] ", event->tid);
    if (layout->time_detail)
        add_time(line, layout->time_detail, base->time_usec + tracer->clock_offset_usec);
    add_call(line, event);
    add_ending(line, event);
    if (layout->shows_duration && figure_is_known(event->duration_usec) &&
        event->progress != CALL_NEVER_RETURNED) {
        buffer_add_text(line, " <");
        add_seconds(line, event->duration_usec.value);
        buffer_add_char(line, '>');
    } else if (layout->shows_duration && event->progress == CALL_RETURNED) {
        buffer_add_text(line, " <unavailable>");
    }
    if (!tracer->call->target) {
        output_padded(out, -20, base->container ?: trace_owner_name(NULL));
        output_text(out, " ");
    }
    output_line(out, "%s", line->data);
    tracer->rows++;
}
