/*
 * CPU-quota stalls, for which there is no tracepoint. Each time that a task is woken or switched,
 * the run queues above it show whether they are throttled. A stall begins at such a switch, and is
 * seen to be over at a later one; it really ended when the quota was refilled, which the period's
 * timer tells.
 */
#pragma once

#include "bpf/scope.h"

enum {
    QUOTA_LEVELS_MAX = 10,
    STALLED_QUEUES_MAX = 32768,
};

/* The latest stall of one cgroup on one CPU. */
struct stall {
    __u64 cgroup;
    __u64 start_nsec;
    __u64 end_nsec; /* 0 while it lasts */
    __u64 seen_nsec;
    __u64 previous_end_nsec;
    __u64 total_nsec;  /* of those that have ended */
    __u64 waiter_left; /* a waiting task moved to another CPU during this stall */
};

/* By cgroup id, since the address of a run queue is soon reused. */
struct stall_key {
    __u64 cgroup_id;
    __u64 cpu;
};

DEFINE_MAP(stalls, BPF_MAP_TYPE_LRU_HASH, struct stall_key, struct stall, STALLED_QUEUES_MAX);

enum stall_change {
    STALL_UNCHANGED,
    STALL_BEGAN,
    STALL_ENDED,
};

static __always_inline bool kernel_has_quotas(void)
{
    return bpf_core_field_exists(struct cfs_rq, runtime_enabled);
}

static __always_inline struct stall_key stall_key_of(struct cfs_rq *queue)
{
    return (struct stall_key){queue->tg->css.cgroup->kn->id, queue->rq->cpu};
}

/*
 * A task that was waiting runs soon after the refill that frees it, so that is the latest one. If
 * none was waiting, many periods may have passed, and it is the first since the stall was seen.
 */
static __always_inline __u64 refill_time(struct cfs_rq *queue, const struct stall *stall, __u64 now,
                                         bool had_waiter)
{
    __u64 period = BPF_CORE_READ(queue, tg, cfs_bandwidth.period);
    __u64 refill = BPF_CORE_READ(queue, tg, cfs_bandwidth.period_timer._softexpires);
    if (refill > now)
        refill -= period;
    /* Otherwise it was freed between refills, by runtime that another CPU gave back. */
    if (refill <= stall->seen_nsec || refill > now)
        return now;
    if (had_waiter && !stall->waiter_left)
        return refill;
    return refill - (refill - stall->seen_nsec) / period * period;
}

/* Global, so that it is verified once and not for each level of each caller. */
__noinline int stall_update(__u64 address, __u64 cgroup_id, __u64 cpu, __u64 now, int had_waiter)
{
    struct cfs_rq *queue = (void *)address;
    struct stall_key key = {cgroup_id, cpu};
    struct stall first = {
        .cgroup = place_cgroup(BPF_CORE_READ(queue, tg, css.cgroup), ROLE_CPU).key,
        .start_nsec = 1,
        .end_nsec = 1,
    };
    struct stall *stall = find_or_add(&stalls, &key, &first);
    if (!stall)
        return STALL_UNCHANGED;
    if (BPF_CORE_READ_BITFIELD_PROBED(queue, throttled)) {
        stall->seen_nsec = now;
        if (!stall->end_nsec)
            return STALL_UNCHANGED;
        stall->previous_end_nsec = stall->end_nsec;
        stall->start_nsec = now;
        stall->end_nsec = 0;
        stall->waiter_left = false;
        return STALL_BEGAN;
    }
    if (stall->end_nsec)
        return STALL_UNCHANGED;
    stall->end_nsec = refill_time(queue, stall, now, had_waiter);
    stall->total_nsec += stall->end_nsec - stall->start_nsec;
    return STALL_ENDED;
}

/* Brings the queue's stall up to date. NULL if it never had one. */
static __always_inline struct stall *stall_observe(struct cfs_rq *queue, __u64 now, bool had_waiter,
                                                   enum stall_change *change)
{
    struct stall_key key = stall_key_of(queue);
    struct stall *stall = bpf_map_lookup_elem(&stalls, &key);
    *change = STALL_UNCHANGED;
    if (!BPF_CORE_READ_BITFIELD_PROBED(queue, throttled) && (!stall || stall->end_nsec))
        return stall;
    *change = stall_update(address_of(queue), key.cgroup_id, key.cpu, now, had_waiter);
    return bpf_map_lookup_elem(&stalls, &key);
}
