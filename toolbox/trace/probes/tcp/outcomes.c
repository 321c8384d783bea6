#include "trace/probes/tcp/outcomes.h"

#include "outcomes.skel.h"

const struct probe outcomes_probe = {.elf_bytes = outcomes_bpf__elf_bytes};
