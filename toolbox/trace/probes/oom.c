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
    const struct trace_owner *trigger = trace_names_find(names, record->trigger_cgroup)->owner;
    struct oom_event event = {
        .base = *base,
        .trigger = {.time_usec = base->time_usec,
                    .owner = trigger,
                    .container = trigger ? trigger->name : NULL,
                    .has_process = true,
                    .pid = trace_owner_pid(trigger, &record->trigger.pids),
                    .host_pid = record->trigger.pids.at[0],
                    .host_uid = record->trigger.host_uid},
        .is_hosts = record->limiting_cgroup == KEY_NONE,
        .limited_by = limiting->path,
        .is_own_limit = base->owner && limiting->owner == base->owner &&
                        string_list_contains(&base->owner->tops[ROLE_MEMORY], limiting->path),
        .limit_bytes = record->limit_pages * sysconf(_SC_PAGESIZE),
        .is_inferred = record->is_inferred,
    };
    memcpy(event.trigger.comm, record->trigger.comm, TASK_COMM_SIZE);
    probe_report(run, &event.base);
}

const struct probe oom_probe = {
    .elf_bytes = oom_bpf__elf_bytes,
    .roles = ROLE(ROLE_MEMORY),
    .decode = decode,
};
