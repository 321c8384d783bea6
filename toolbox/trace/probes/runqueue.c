#include "trace/probes/runqueue.h"

#include "runqueue.skel.h"

const struct probe runqueue_probe = {
    .elf_bytes = runqueue_bpf__elf_bytes,
    .settings_size = sizeof(struct runqueue_settings),
};
