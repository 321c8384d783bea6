#include "trace/probes/disk.h"

#include "disk.skel.h"

static void configure(const void *settings, struct trace_program *program)
{
    if (!((const struct disk_settings *)settings)->with_queue)
        program->left_out = "on_insert";
}

const struct probe disk_probe = {
    .elf_bytes = disk_bpf__elf_bytes,
    .settings_size = sizeof(struct disk_settings),
    .roles = ROLE(ROLE_IO),
    .configure = configure,
};
