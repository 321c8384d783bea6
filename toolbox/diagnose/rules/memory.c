#include "diagnose/rules/rules.h"

static void check_kills(const struct inquiry *inquiry)
{
    const struct memory_facts *memory = &inquiry->after->memory;
    const char *file = file_named(inquiry, "memory.events", "memory.oom_control");
    uint64_t recent = MOVED(inquiry, memory.oom_kills).value;
    uint64_t count = recent ?: memory->oom_kills.value;
    if (!figure_is_known(memory->oom_kills))
        cannot_check(inquiry, CODE_OOM_KILL,
                     memory->problem ?: "this kernel does not count OOM kills");
    else if (count > 0)
        raise_finding(inquiry, CODE_OOM_KILL, critical_if(recent > 0),
                      xasprintf("The OOM killer ended %" PRIu64
                                " of its processes %s, while its first lives on",
                                count, recent ? "just now" : "earlier"),
                      xasprintf("%s: oom_kill %s%" PRIu64, file, recent ? "+" : "", count), "mem");
    else if (memory->earlier_oom_kills.value > 0)
        raise_finding(inquiry, CODE_OOM_KILL, SEVERITY_WARNING,
                      xstrdup("An earlier container of its pod was OOM-killed"),
                      xasprintf("the pod's memory.events: oom_kill %" PRIu64 " in removed cgroups",
                                memory->earlier_oom_kills.value),
                      "mem");
}

static const char *fullest_tmpfs(const struct snapshot *snapshot)
{
    const struct mount_facts *fullest = NULL;
    VEC_FOREACH (mount, &snapshot->mounts)
        if (text_equal(mount->type, "tmpfs") &&
            (!fullest || mount->used_bytes.value > fullest->used_bytes.value))
            fullest = mount;
    /* Otherwise most of it is shared memory that has no file. */
    return fullest && fullest->used_bytes.value >= snapshot->memory.shmem_bytes.value / 2
               ? fullest->point
               : NULL;
}

static char *describe_largest_part(const struct snapshot *snapshot,
                                   const struct memory_level_facts *level)
{
    const struct memory_facts *memory = &snapshot->memory;
    if (level->is_ancestor.value && memory->current_bytes.value < level->current_bytes.value / 2)
        return xasprintf("other containers there hold most of it, and this one %s",
                         format_bytes(memory->current_bytes.value).text);
    uint64_t largest = MAX(MAX(memory->anon_bytes.value, memory->shmem_bytes.value),
                           MAX(memory->sock_bytes.value, memory->kernel_bytes.value));
    struct short_text size = format_bytes(largest);
    if (largest == memory->anon_bytes.value)
        return xasprintf("%s is heap", size.text);
    if (largest == memory->shmem_bytes.value && fullest_tmpfs(snapshot))
        return xasprintf("%s is files in the tmpfs %s", size.text, fullest_tmpfs(snapshot));
    if (largest == memory->shmem_bytes.value)
        return xasprintf("%s is shared memory", size.text);
    return xasprintf("%s is %s", size.text,
                     largest == memory->sock_bytes.value ? "socket buffers" : "kernel slab");
}

static void check_level(const struct inquiry *inquiry, const struct memory_level_facts *level)
{
    struct figure pinned = figure_subtract(level->current_bytes, level->reclaimable_bytes);
    double share = pct_of(pinned, level->limit_bytes);
    if (isnan(share))
        cannot_check(inquiry, CODE_MEMORY_NEAR_LIMIT,
                     "a memory limit or its usage could not be read");
    if (!(share >= MEMORY_WARNING_PCT))
        return;
    AUTO_FREE char *part = describe_largest_part(inquiry->after, level);
    bool is_shared = level->is_ancestor.value && level->cgroup;
    raise_finding(inquiry, CODE_MEMORY_NEAR_LIMIT, critical_if(share >= MEMORY_CRITICAL_PCT),
                  xasprintf("Memory that cannot be reclaimed is at %s of the %s limit%s%s: %s",
                            format_share(share).text, format_bytes(level->limit_bytes.value).text,
                            is_shared ? " of " : "", is_shared ? level->cgroup : "", part),
                  xasprintf("memory.stat: %s in use, of which %s is cache",
                            format_bytes(level->current_bytes.value).text,
                            format_bytes(level->reclaimable_bytes.value).text),
                  "mem 5");
}

static void check_reclaim(const struct inquiry *inquiry)
{
    double stall = pct_of_window(inquiry, MOVED(inquiry, pressure.memory_some_usec));
    /* Reading more than fits makes reclaim run all the time, and costs nothing. */
    bool hurts = isnan(stall) || stall >= RECLAIM_STALL_PCT;
    struct figure slowed = MOVED(inquiry, memory.high_events);
    struct figure refaults = MOVED(inquiry, memory.refaults);
    struct figure faults = MOVED(inquiry, memory.major_faults);
    const struct memory_facts *memory = &inquiry->after->memory;
    char *summary;
    char *evidence;
    if (hurts && (slowed.value > 0 || pct_of(memory->current_bytes, memory->high_bytes) > 100)) {
        summary = xasprintf("The kernel slows it down for passing memory.high, which is %s",
                            format_bytes(memory->high_bytes.value).text);
        evidence = xasprintf("memory.events: high +%" PRIu64, slowed.value);
    } else if (memory->swap_bytes.value > 0 &&
               per_second(inquiry, faults) >= SWAPPING_FAULTS_PER_SEC) {
        summary = xasprintf("It is swapping, with %s swapped out",
                            format_bytes(memory->swap_bytes.value).text);
        evidence = xasprintf("memory.stat: pgmajfault +%" PRIu64, faults.value);
    } else if (hurts && per_second(inquiry, refaults) >= THRASHING_REFAULTS_PER_SEC) {
        summary = xstrdup("It is thrashing: pages are read again soon after they were evicted");
        evidence = xasprintf("memory.stat: workingset_refault +%" PRIu64, refaults.value);
    } else if (stall >= STALL_WARNING_PCT) {
        summary = xasprintf("It spent %s of the time waiting for memory to be reclaimed",
                            format_share(stall).text);
        evidence = xasprintf("memory.pressure: some +%s",
                             format_duration(MOVED(inquiry, pressure.memory_some_usec).value).text);
    } else {
        if (isnan(stall) && !figure_is_known(refaults))
            cannot_check(inquiry, CODE_MEMORY_RECLAIM,
                         "this kernel keeps neither pressure nor refaults for it");
        return;
    }
    raise_finding(inquiry, CODE_MEMORY_RECLAIM, critical_if(stall >= STALL_CRITICAL_PCT), summary,
                  evidence, "mem 5");
}

void check_memory(const struct inquiry *inquiry)
{
    check_kills(inquiry);
    const char *problem = PROBLEM(inquiry, memory.problem);
    cannot_check(inquiry, CODE_MEMORY_RECLAIM, problem);
    if (cannot_check(inquiry, CODE_MEMORY_NEAR_LIMIT, problem))
        return;
    /* A pod of one container has the same limit twice, which is one finding. */
    VEC_FOREACH (level, &inquiry->after->memory.levels)
        if (!has_finding(inquiry, CODE_MEMORY_NEAR_LIMIT))
            check_level(inquiry, level);
    check_reclaim(inquiry);
}
