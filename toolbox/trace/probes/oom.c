#include "trace/probes/oom.h"

#include "oom.skel.h"
#include "trace/session.h"

static void decode(struct probe_run *run, const struct trace_event *base, const void *bytes,
                   size_t size)
{
    (void)size;
    const struct oom_record *record = bytes;
    const struct trace_names *names = &run->session->names;
    const struct traced_cgroup *limiting = trace_names_find(names, record->limiting_cgroup);
    struct oom_event event = {
        .base = *base,
        .trigger = trace_other_task(run, &record->trigger, record->trigger_cgroup),
        .is_hosts = record->limiting_cgroup == KEY_NONE,
        .limited_by = limiting->path,
        .is_own_limit = base->owner && limiting->owner == base->owner &&
                        string_list_contains(&base->owner->tops[ROLE_MEMORY], limiting->path),
        .limit_bytes = record->limit_pages * sysconf(_SC_PAGESIZE),
        .is_inferred = record->is_inferred,
    };
    probe_report(run, &event.base);
}

const struct probe oom_probe = {
    .elf_bytes = oom_bpf__elf_bytes,
    .roles = ROLE(ROLE_MEMORY),
    .decode = decode,
};
