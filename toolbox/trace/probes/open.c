#include "trace/probes/open.h"

#include "base/alloc.h"
#include "open.skel.h"
#include "trace/kernel_path.h"

static void decode(struct probe_run *run, const struct trace_event *base, const void *bytes,
                   size_t size)
{
    (void)size;
    const struct open_record *record = bytes;
    const char *path = record->path_bytes ? record->data : NULL;
    AUTO_FREE char *joined = record->is_relative
                                 ? kernel_path_join(record->data + record->path_bytes,
                                                    record->directory_bytes, record->data)
                                 : NULL;
    struct open_event event = {
        .base = *base,
        .path = path,
        .absolute_path = record->is_relative ? joined
                         : path && *path     ? path
                                             : NULL,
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
