/*
 * Stacks are counted in the kernel under a 64-bit hash, and each is sent when it is first seen. So
 * user space can read a process's symbols while it lives, and nothing is lost to the collisions of
 * a stack-trace map.
 */
#include "bpf/scope.h"
#include "trace/probes/stacks/stack_event.h"

const volatile struct stack_settings settings SEC(".rodata.settings");

SCRATCH_MAP(scratch, struct stack_event);
DEFINE_MAP(weights, BPF_MAP_TYPE_HASH, __u64, __u64, STACKS_MAX);
DEFINE_MAP(sleeps, BPF_MAP_TYPE_HASH, __u32, struct sleep, THREADS_TRACKED_MAX);

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* Global, so that each loop's many exits are verified once. */
__noinline int mix_frames(int is_user)
{
    struct stack_event *event = scratch_of(&scratch);
    if (!event)
        return 0;
    __u64 hash = event->id, *frames = is_user ? event->user : event->kernel;
    /* The helper has zeroed what it did not use. */
    for (int i = 0; i < STACK_DEPTH_MAX && frames[i]; i++)
        hash = mix(hash, frames[i]);
    event->id = mix(hash, is_user);
    return 0;
}

/* Returns the id of the running task's stack, which then has an entry in `weights`; or 0. */
static __always_inline __u64 take_stack(void *context, __u64 cgroup)
{
    struct task_struct *task = current_task();
    struct stack_event *event = scratch_of(&scratch);
    if (!event)
        return 0;
    long kernel = 0, user = 0;
    if (!settings.skips_kernel)
        kernel = bpf_get_stack(context, event->kernel, sizeof(event->kernel), 0);
    if (!settings.skips_user)
        user = bpf_get_stack(context, event->user, sizeof(event->user), BPF_F_USER_STACK);
    event->kernel_depth = kernel > 0 ? (__u64)kernel / sizeof(__u64) : 0;
    event->user_depth = user > 0 ? (__u64)user / sizeof(__u64) : 0;
    event->image.start_code = BPF_CORE_READ(task, mm, start_code);
    event->image.start_stack = BPF_CORE_READ(task, mm, start_stack);

    __u64 comm[2] = {0}, process = bpf_get_current_pid_tgid() >> 32;
    bpf_get_current_comm(comm, sizeof(comm));
    event->id =
        mix(mix(mix(mix(mix(0, cgroup), process), event->image.start_stack), comm[0]), comm[1]);
    mix_frames(false);
    mix_frames(true);
    __u64 id = event->id, zero = 0;
    if (bpf_map_lookup_elem(&weights, &id))
        return id;

    describe_task(task, &event->base.task);
    event->image.host_pid = event->base.task.pids.at[0];
    if (!find_or_add(&weights, &id, &zero))
        return 0;
    if (send_event(&event->base.head, cgroup, sizeof(*event)))
        return id;
    /* So that it is sent the next time. */
    bpf_map_delete_elem(&weights, &id);
    return 0;
}

static __always_inline void add_weight(__u64 stack, __u64 amount)
{
    __u64 *weight = bpf_map_lookup_elem(&weights, &stack);
    if (weight)
        __sync_fetch_and_add(weight, amount);
}

SEC("perf_event")
int on_sample(void *context)
{
    if (!(__u32)bpf_get_current_pid_tgid())
        return 0;
    struct placement owner = place_task(current_task());
    if (owner.is_wanted)
        add_weight(take_stack(context, owner.key), 1);
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
    __u32 tid = next->pid;
    struct sleep *sleep = bpf_map_lookup_elem(&sleeps, &tid);
    if (sleep) {
        __u64 slept = bpf_ktime_get_ns() - sleep->since_nsec;
        if (slept >= settings.shortest_nsec && slept <= settings.longest_nsec)
            add_weight(sleep->stack, slept);
        bpf_map_delete_elem(&sleeps, &tid);
    }

    tid = previous->pid;
    __u32 state = task_state(previous);
    if (!tid || state & TASK_DEAD || (settings.state_mask && !(state & settings.state_mask)))
        return 0;
    struct placement owner = place_typed_task(previous);
    if (!owner.is_wanted)
        return 0;
    struct sleep begun = {bpf_ktime_get_ns(), take_stack(ctx, owner.key)};
    if (begun.stack && bpf_map_update_elem(&sleeps, &tid, &begun, BPF_ANY))
        count_lost();
    return 0;
}
