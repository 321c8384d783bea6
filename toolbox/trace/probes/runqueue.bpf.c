#include "trace/probes/runqueue.h"
#include "bpf/histogram.h"

const volatile struct runqueue_settings settings SEC(".rodata.settings");

struct wait {
    __u64 since_nsec; /* 0 unless it is waiting */
    __u64 cgroup;
};

/* An entry lasts as long as its thread: changing one in place is far cheaper than adding one. */
DEFINE_MAP(waits, BPF_MAP_TYPE_HASH, __u32, struct wait, THREADS_TRACKED_MAX);

/* The filter is on the task that waits. The running one is its waker, in any container. */
static __always_inline void begin_wait(struct task_struct *task)
{
    __u32 tid = task->pid;
    if (!tid)
        return;
    struct placement owner = place_typed_task(task);
    struct wait none = {0};
    struct wait *wait = owner.is_wanted ? find_or_add(&waits, &tid, &none) : NULL;
    /* A task that was preempted on its way to sleep can be woken while it waits. */
    if (wait && !wait->since_nsec)
        *wait = (struct wait){bpf_ktime_get_ns(), owner.key};
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
    __u32 tid = previous->pid, state = task_state(previous);
    if (state & TASK_DEAD)
        bpf_map_delete_elem(&waits, &tid);
    else if (preempt || state == TASK_RUNNING)
        begin_wait(previous);

    tid = next->pid;
    struct wait *wait = tid ? bpf_map_lookup_elem(&waits, &tid) : NULL;
    if (!wait || !wait->since_nsec)
        return 0;
    struct histogram_key key = {.cgroup = wait->cgroup};
    __s64 waited = bpf_ktime_get_ns() - wait->since_nsec;
    wait->since_nsec = 0;
    histogram_add(&key, waited > 0 ? waited : 0, settings.unit_nsec);
    return 0;
}

/* After sched_switch, so that no wait begins whose end would be missed. */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wake, struct task_struct *task)
{
    if (!task->on_cpu)
        begin_wait(task);
    return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_wake_new, struct task_struct *task)
{
    begin_wait(task);
    return 0;
}
