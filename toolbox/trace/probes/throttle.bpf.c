#include "trace/probes/throttle.h"
#include "bpf/stalls.h"

DEFINE_MAP(begun, BPF_MAP_TYPE_LRU_HASH, struct stall_key, struct stall_record, STALLED_QUEUES_MAX);

static __always_inline struct stall_key read_key(struct cfs_rq *queue)
{
    return (struct stall_key){BPF_CORE_READ(queue, tg, css.cgroup, kn, id),
                              BPF_CORE_READ(queue, rq, cpu)};
}

/* A queue can also be throttled as a task is woken into it, by whatever task is running. */
__noinline int is_beneath(__u64 task_address, __u64 queue_address)
{
    struct task_struct *task = (void *)task_address;
    struct sched_entity *entity = &task->se;
    for (int level = 0; level < QUOTA_LEVELS_MAX && entity; level++) {
        if ((__u64)BPF_CORE_READ(entity, cfs_rq) == queue_address)
            return true;
        entity = BPF_CORE_READ(entity, parent);
    }
    return false;
}

__noinline int begin_stall(__u64 queue_address, __u64 task_address, __u64 now)
{
    struct cfs_rq *queue = (void *)queue_address;
    struct task_struct *task = (void *)task_address;
    struct stall_key key = read_key(queue);
    struct stall_record event = {
        .limiting_cgroup = place_cgroup(BPF_CORE_READ(queue, tg, css.cgroup), ROLE_CPU).key,
        .start_nsec = now,
        .cpu = key.cpu,
    };
    event.base.head.cgroup = event.limiting_cgroup;
    if (is_beneath(task_address, queue_address)) {
        event.base.head.cgroup = place_task(task).key;
        describe_task(task, &event.base.task);
    }
    bpf_map_update_elem(&begun, &key, &event, BPF_ANY);
    return 0;
}

__noinline int end_stall(__u64 queue_address, __u64 end_nsec)
{
    struct stall_key key = read_key((void *)queue_address);
    struct stall_record *event = bpf_map_lookup_elem(&begun, &key);
    if (!event)
        return 0;
    event->length_nsec = end_nsec - event->start_nsec;
    send_event(&event->base.head, event->base.head.cgroup, sizeof(*event));
    bpf_map_delete_elem(&begun, &key);
    return 0;
}

/* Both functions can turn back without doing anything; these are their own conditions. */
static __always_inline void on_unthrottle(struct cfs_rq *queue)
{
    if (BPF_CORE_READ_BITFIELD_PROBED(queue, throttled) &&
        (!BPF_CORE_READ(queue, runtime_enabled) || BPF_CORE_READ(queue, runtime_remaining) > 0))
        end_stall(address_of(queue), bpf_ktime_get_ns());
}
ON_KERNEL_FUNCTION(unthrottle_cfs_rq, on_unthrottle)

static __always_inline void on_throttle(struct cfs_rq *queue)
{
    if (!BPF_CORE_READ_BITFIELD_PROBED(queue, throttled))
        begin_stall(address_of(queue), bpf_get_current_task(), bpf_ktime_get_ns());
}
ON_KERNEL_FUNCTION(throttle_cfs_rq, on_throttle)

enum sighting {
    NOT_WAITING,
    WAS_WAITING,
    LEAVES_WHILE_WAITING,
};

static __noinline int observe_quota(struct cfs_rq *queue, struct task_struct *task,
                                    enum sighting sighting)
{
    __u64 now = bpf_ktime_get_ns();
    enum stall_change change;
    struct stall *stall = stall_observe(queue, now, sighting != NOT_WAITING, &change);
    if (stall && sighting == LEAVES_WHILE_WAITING)
        stall->waiter_left = true;
    if (stall && change == STALL_BEGAN)
        begin_stall(address_of(queue), address_of(task), now);
    else if (stall && change == STALL_ENDED)
        end_stall(address_of(queue), stall->end_nsec);
    return 0;
}

static __noinline int observe_quotas(struct task_struct *task, enum sighting sighting)
{
    struct sched_entity *entity = &task->se;
    for (int level = 0; level < QUOTA_LEVELS_MAX && entity && kernel_has_quotas(); level++) {
        if (entity->cfs_rq->runtime_enabled)
            observe_quota(entity->cfs_rq, task, sighting);
        entity = entity->parent;
    }
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(infer_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
    observe_quotas(previous, NOT_WAITING);
    observe_quotas(next, WAS_WAITING);
    return 0;
}

/* The task is still on its old queue, which may not be seen again for many periods. */
SEC("tp_btf/sched_migrate_task")
int BPF_PROG(infer_migrate, struct task_struct *task)
{
    if (task_state(task) == TASK_RUNNING)
        observe_quotas(task, LEAVES_WHILE_WAITING);
    return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(infer_wake, struct task_struct *task)
{
    observe_quotas(task, NOT_WAITING);
    return 0;
}
