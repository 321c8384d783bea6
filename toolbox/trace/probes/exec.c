#include "trace/probes/exec.h"

#include "base/alloc.h"
#include "exec.skel.h"

static void configure(const void *settings, struct trace_program *program)
{
    if (!((const struct exec_settings *)settings)->with_failures)
        program->left_out = "on_failure";
}

static void decode(struct probe_run *run, const struct trace_event *base, const void *bytes,
                   size_t size)
{
    const struct exec_record *record = bytes;
    struct exec_event event = {
        .base = *base,
        .ppid = trace_event_pid(base, &record->parent),
        .error = -record->result,
        .path = record->path,
        .is_cut = record->is_cut,
        .is_script = record->is_script,
    };
    for (const char *next = record->args, *end = (const char *)bytes + size; next < end;) {
        VEC_PUSH(&event.args, xstrndup(next, end - next));
        next += strlen(event.args.items[event.args.count - 1]) + 1;
    }
    probe_report(run, &event.base);
    string_list_free(&event.args);
}

const struct probe exec_probe = {
    .elf_bytes = exec_bpf__elf_bytes,
    .ring_bytes = 8 * MIB,
    .configure = configure,
    .decode = decode,
};
