/*
 * An OOM kill is a SIGKILL from the kernel, followed at once by mark_victim for the same task.
 * mark_victim alone would not do: it also fires for a task that was exiting anyway, and before
 * Linux 6.9 it has only a PID.
 */
#include "trace/probes/oom.h"
#include "bpf/scope.h"

struct counter {
    __s64 value;
};

struct page_counter {
    struct counter usage;
    unsigned long max;
} RELOCATED;

struct mem_cgroup {
    struct cgroup_subsys_state css;
    struct page_counter memory, memsw;
} RELOCATED;

struct oom_control {
    struct mem_cgroup *memcg;
} RELOCATED;

enum {
    SIGKILL = 9,
    SEND_SIG_PRIV = 1,
    MEMORY_LEVELS_MAX = 16,
    /* Others can free a little between the failed charge and the kill. */
    FULL_MARGIN_PAGES = 512,
    KILLERS_MAX = 64,
};

/* The victim is locked between the two tracepoints, so both are on one CPU. */
SCRATCH_MAP(signalled, __u64);
DEFINE_MAP(constraints, BPF_MAP_TYPE_LRU_HASH, __u64, __u64, KILLERS_MAX);

static __always_inline void on_choice(struct oom_control *control)
{
    __u64 killer = bpf_get_current_pid_tgid(), group = (__u64)BPF_CORE_READ(control, memcg);
    bpf_map_update_elem(&constraints, &killer, &group, BPF_ANY);
}
ON_KERNEL_FUNCTION(oom_kill_process, on_choice)

static __always_inline __s64 margin_of(struct page_counter *counter)
{
    __s64 usage = 0;
    bpf_core_read(&usage, sizeof(usage), &counter->usage);
    return BPF_CORE_READ(counter, max) - usage;
}

/* The lowest cgroup above the victim that is at its limit. */
static __always_inline struct mem_cgroup *full_group(struct task_struct *victim)
{
    struct mem_cgroup *group = NULL;
    bpf_probe_read_kernel(&group, sizeof(group),
                          subsystem_slot(BPF_CORE_READ(victim, cgroups), SUBSYSTEM(memory)));
    bool counts_swap_in = scope.sources[ROLE_MEMORY] != SOURCE_UNIFIED;
    for (int level = 0; level < MEMORY_LEVELS_MAX && group; level++) {
        if (margin_of(&group->memory) < FULL_MARGIN_PAGES ||
            (counts_swap_in && margin_of(&group->memsw) < FULL_MARGIN_PAGES))
            return group;
        group = (void *)BPF_CORE_READ(group, css.parent);
    }
    return NULL;
}

__noinline int report_kill(__u64 address, __u64 limiting, __u64 is_inferred)
{
    struct task_struct *victim = (void *)address;
    struct mem_cgroup *group = (void *)limiting;
    struct placement owner = place_task(victim);
    if (!owner.is_wanted)
        return 0;
    struct oom_record event = {
        .trigger_cgroup = place_task(current_task()).key,
        .is_inferred = is_inferred,
    };
    describe_task(victim, &event.base.task);
    describe_task(current_task(), &event.trigger);
    if (group) {
        event.limiting_cgroup = place_cgroup(BPF_CORE_READ(group, css.cgroup), ROLE_MEMORY).key;
        event.limit_pages = BPF_CORE_READ(group, memory.max);
    }
    send_event(&event.base.head, owner.key, sizeof(event));
    return 0;
}

SEC("raw_tp/mark_victim")
int BPF_PROG(on_victim, __u64 task_or_pid)
{
    __u64 *last = scratch_of(&signalled), killer = bpf_get_current_pid_tgid();
    if (!last || !*last)
        return 0;
    struct task_struct *victim = (void *)*last;
    *last = 0;
    if (task_or_pid != (__u64)victim && task_or_pid != BPF_CORE_READ(victim, pid))
        return 0;
    __u64 *constraint = bpf_map_lookup_elem(&constraints, &killer);
    bool can_infer = scope.roles & ROLE(ROLE_MEMORY);
    report_kill((__u64)victim,
                constraint  ? *constraint
                : can_infer ? (__u64)full_group(victim)
                            : 0,
                !constraint);
    return 0;
}

SEC("raw_tp/signal_generate")
int BPF_PROG(on_signal, int signal, __u64 info, __u64 task)
{
    __u64 *last = signal == SIGKILL ? scratch_of(&signalled) : NULL;
    if (last)
        *last = info == SEND_SIG_PRIV ? task : 0;
    return 0;
}
