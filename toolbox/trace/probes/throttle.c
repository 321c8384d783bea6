#include "trace/probes/throttle.h"

#include "base/text.h"
#include "throttle.skel.h"
#include "trace/session.h"

static void report(struct probe_run *run, const struct trace_event *base,
                   const struct stall_record *record, const struct trace_owner *owner,
                   const char *limited_by)
{
    struct stall_event event = {
        .base = *base,
        .cpu = record->cpu,
        .length_usec = record->length_nsec / NSEC_PER_USEC,
        .limited_by = limited_by,
        .is_inferred = run->program.hooks == HOOKS_NONE,
    };
    event.base.time_usec = record->start_nsec / NSEC_PER_USEC;
    event.base.owner = owner;
    event.base.container = owner ? owner->name : NULL;
    event.base.has_process = base->host_pid && owner == base->owner;
    probe_report(run, &event.base);
}

static bool lies_beneath(const struct trace_owner *owner, const char *path)
{
    VEC_FOREACH (top, &owner->tops[ROLE_CPU])
        if (path && path_is_within(*top, path))
            return true;
    return false;
}

/* A parent's quota holds each container beneath it. */
static void decode(struct probe_run *run, const struct trace_event *base, const void *bytes,
                   size_t size)
{
    (void)size;
    const struct stall_record *record = bytes;
    const struct trace_names *names = &run->session->names;
    const struct traced_cgroup *limiting = trace_names_find(names, record->limiting_cgroup);
    bool is_reported = false;
    VEC_FOREACH (each, &names->owners) {
        const struct trace_owner *owner = *each;
        bool is_held =
            owner == limiting->owner || owner == base->owner || lies_beneath(owner, limiting->path);
        if (!is_held || !trace_names_want(names, owner) ||
            (owner->identity.is_pause && !owner->is_target))
            continue;
        report(run, base, record, owner, limiting->path);
        is_reported = true;
    }
    if (!is_reported && !limiting->owner && trace_names_want(names, NULL))
        report(run, base, record, NULL, limiting->path);
}

const struct probe throttle_probe = {
    .elf_bytes = throttle_bpf__elf_bytes,
    .roles = ROLE(ROLE_CPU),
    .decode = decode,
    .filters_itself = true,
};
