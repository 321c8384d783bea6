#include "trace/probes/open.h"

#include "open.skel.h"

static void decode(struct probe_run *run, const struct trace_event *base, const void *bytes,
                   size_t size)
{
    const struct open_record *record = bytes;
    struct open_event event = {
        .base = *base,
        .path = size > offsetof(struct open_record, path) ? record->path : NULL,
        .flags = record->flags,
        .fd = MAX(record->result, -1),
        .error = MAX(-record->result, 0),
    };
    probe_report(run, &event.base);
}

const struct probe open_probe = {
    .elf_bytes = open_bpf__elf_bytes,
    .settings_size = sizeof(struct open_settings),
    .ring_bytes = 8 * MIB,
    .decode = decode,
};
