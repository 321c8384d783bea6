/*
 * Splits each run-queue wait by what held that CPU meanwhile. Each CPU keeps the last few cgroups
 * that ran on it. When a wait ends, the time that a quota stalled the waiter is set aside, and the
 * rest goes to those cgroups in proportion to how long each ran during it.
 */
#include "bpf/block.h"
#include "bpf/stalls.h"
#include "trace/probes/neighbors/neighbors_maps.h"

const volatile struct neighbor_settings settings SEC(".rodata.settings");

enum {
    TURNS_KEPT = 32, /* a power of two */
    SHARE_BITS = 16,
};

struct turn {
    __u64 cgroup;
    __u64 start_nsec;
};

struct cpu_history {
    __u64 latest;
    /* The task on the CPU, which need not be the first of its turn. */
    __u64 runner, runner_since_nsec;
    struct turn turns[TURNS_KEPT];
};

struct wait {
    __u64 since_nsec;   /* 0 unless it is waiting */
    __u64 stalled_nsec; /* quota_state.stalled_nsec at that time */
};

/* What the quotas above a task have done on its CPU. */
struct quota_state {
    __u64 stalled_nsec;
    /* Of the latest stall. */
    __u64 cgroup, start_nsec, end_nsec, previous_end_nsec;
};

/* The part of a wait that is to be shared out, and the stretch of history that decides how. */
struct claim {
    __u64 waiter, nsec;
    __u64 from, to;
    __u64 gap_start, gap_end;
};

/* The scheduler can interrupt an iterator, so each has a claim of its own. */
enum claimant {
    BY_SCHEDULER,
    BY_ITERATOR,
    CLAIMANT_COUNT,
};

/* In a map, whose contents the verifier does not follow, or its paths multiply with each level. */
DEFINE_MAP(quota_states, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct quota_state, CLAIMANT_COUNT);
DEFINE_MAP(claims, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct claim, CLAIMANT_COUNT);
/* Not a per-CPU map, since a migration reads another CPU's. Sized when it is loaded. */
DEFINE_MAP(by_cpu, BPF_MAP_TYPE_ARRAY, __u32, struct cpu_history, 1);
DEFINE_MAP(waits, BPF_MAP_TYPE_HASH, __u32, struct wait, THREADS_TRACKED_MAX);
DEFINE_MAP(blame, BPF_MAP_TYPE_HASH, struct blame_key, __u64, BLAMED_PAIRS_MAX);
DEFINE_MAP(disk_uses, BPF_MAP_TYPE_HASH, struct disk_use_key, struct disk_use, DISK_USERS_MAX);
DEFINE_MAP(quota_uses, BPF_MAP_TYPE_LRU_HASH, __u64, struct quota_use, QUOTAS_MAX);
DEFINE_MAP(programs, BPF_MAP_TYPE_LRU_HASH, struct program_key, struct program_use,
           BLAMED_PROGRAMS_MAX);

/* A cgroup of the host's can hold anything, so its name alone does not say who was there. */
__noinline int blame_program(__u64 waiter, __u64 cause, __u64 address, __u64 amount)
{
    struct task_struct *task = (void *)address, *leader = BPF_CORE_READ(task, group_leader);
    struct program_key key = {{waiter, cause}};
    struct program_use none = {0};
    bpf_core_read_str(key.comm, sizeof(key.comm), &leader->comm);
    struct program_use *use = find_or_add(&programs, &key, &none);
    if (!use)
        return 0;
    struct traced_pids pids = {{BPF_CORE_READ(leader, tgid)}};
    if (scope.pid_namespace)
        read_process_pids(leader, &pids);
    use->host_pid = pids.at[0];
    __sync_fetch_and_add(&use->amount, amount);
    return 0;
}

/* Each CPU's queue stalls by itself, and the time of the next refill tells the periods apart. */
__noinline int count_bound_period(__u64 address, __u64 cgroup)
{
    struct cfs_rq *queue = (void *)address;
    struct task_group *group = BPF_CORE_READ(queue, tg);
    __u64 refill = BPF_CORE_READ(group, cfs_bandwidth.period_timer._softexpires);
    struct quota_use none = {0};
    struct quota_use *use = find_or_add(&quota_uses, &cgroup, &none);
    if (use && use->last_refill_nsec != refill) {
        use->last_refill_nsec = refill;
        use->bound_nsec += BPF_CORE_READ(group, cfs_bandwidth.period);
    }
    return 0;
}

__noinline int add_blame(__u64 waiter, __u64 cause, __u64 nsec)
{
    struct blame_key key = {waiter, cause};
    __u64 zero = 0;
    __u64 *total = nsec ? find_or_add(&blame, &key, &zero) : NULL;
    if (total)
        __sync_fetch_and_add(total, nsec);
    return 0;
}

/* Without a branch, for the verifier's sake. Times are far below 2^63. */
static __always_inline __u64 earlier(__u64 a, __u64 b)
{
    __s64 difference = a - b;
    __s64 sign = difference >> 63;
    barrier_var(sign);
    return b + (difference & sign);
}

static __always_inline __u64 later(__u64 a, __u64 b)
{
    return a + b - earlier(a, b);
}

/* How much of a stretch lies in the claim's, outside its gap. */
static __always_inline __u64 claimed_within(const struct claim *claim, __u64 start, __u64 end)
{
    start = later(start, claim->from);
    end = later(start, earlier(end, claim->to));
    __u64 gap_start = later(start, claim->gap_start);
    __u64 gap_end = later(gap_start, earlier(end, claim->gap_end));
    return end - start - (gap_end - gap_start);
}

/* Global, so that its loop is verified once; that is why the claim comes in a map. */
__noinline int share_out(__u32 claimant, __u32 cpu)
{
    const struct claim *claim = bpf_map_lookup_elem(&claims, &claimant);
    struct cpu_history *history = bpf_map_lookup_elem(&by_cpu, &cpu);
    if (!history || !claim)
        return 0;
    __u64 latest = history->latest, left = claim->nsec, end = claim->to, cause = KEY_NONE;
    __u64 known = claimed_within(claim, history->turns[(latest + 1) % TURNS_KEPT].start_nsec, end);
    __u64 holder = history->turns[latest % TURNS_KEPT].cgroup;
    if (holder > KEY_IDLE && holder != claim->waiter)
        blame_program(claim->waiter, holder, history->runner,
                      claimed_within(claim, history->runner_since_nsec, end));
    for (int age = 0; age < TURNS_KEPT && known; age++) {
        struct turn *turn = &history->turns[(latest - age) % TURNS_KEPT];
        __u64 start = turn->start_nsec, ran = claimed_within(claim, start, end);
        cause = turn->cgroup;
        if (start <= claim->from && ran == known)
            break;
        __u64 share = earlier(left, ((ran << SHARE_BITS) / known * left) >> SHARE_BITS);
        add_blame(claim->waiter, cause, share);
        left -= share;
        known -= earlier(known, ran);
        end = start;
    }
    add_blame(claim->waiter, cause, left);
    return 0;
}

static __noinline int observe_quota(struct cfs_rq *queue, __u64 now, bool had_waiter,
                                    struct quota_state *state)
{
    enum stall_change change;
    struct stall *stall = stall_observe(queue, now, had_waiter, &change);
    if (!stall)
        return 0;
    if (change == STALL_BEGAN)
        count_bound_period(address_of(queue), stall->cgroup);
    __u64 end = stall->end_nsec ?: now;
    state->stalled_nsec += stall->total_nsec + (stall->end_nsec ? 0 : now - stall->start_nsec);
    if (end > state->end_nsec) {
        state->cgroup = stall->cgroup;
        state->start_nsec = stall->start_nsec;
        state->end_nsec = end;
        state->previous_end_nsec = stall->previous_end_nsec;
    }
    return 0;
}

static __always_inline const struct quota_state *observe_quotas(struct task_struct *task, __u64 now,
                                                                bool had_waiter, __u32 claimant)
{
    struct quota_state *state = bpf_map_lookup_elem(&quota_states, &claimant);
    if (!state)
        return NULL;
    *state = (struct quota_state){0};
    if (!kernel_has_quotas())
        return state;
    struct sched_entity *entity = &task->se;
    for (int level = 0; level < QUOTA_LEVELS_MAX && entity; level++) {
        if (entity->cfs_rq->runtime_enabled)
            observe_quota(entity->cfs_rq, now, had_waiter, state);
        entity = entity->parent;
    }
    return state;
}

static __always_inline void begin_wait(struct task_struct *task, __u64 now, __u32 claimant)
{
    __u32 tid = task->pid;
    struct wait none = {0};
    struct wait *wait = find_or_add(&waits, &tid, &none);
    /* A task that was preempted on its way to sleep can be woken while it waits. */
    if (!wait || wait->since_nsec)
        return;
    const struct quota_state *quotas = observe_quotas(task, now, false, claimant);
    *wait = (struct wait){now, quotas ? quotas->stalled_nsec : 0};
}

static __always_inline struct wait *wait_of(struct task_struct *task)
{
    __u32 tid = task->pid;
    struct wait *wait = bpf_map_lookup_elem(&waits, &tid);
    return wait && wait->since_nsec ? wait : NULL;
}

/* Stands for a total that is not known yet, since the task has only just come to this CPU. */
#define STALLED_UNKNOWN (~0ULL)

static __always_inline void end_wait(struct task_struct *task, struct wait *wait, __u64 waiter,
                                     __u64 now, __u32 claimant)
{
    __u64 since = earlier(wait->since_nsec, now), before = wait->stalled_nsec;
    wait->since_nsec = 0;
    const struct quota_state *quotas = observe_quotas(task, now, true, claimant);
    struct claim claim = {waiter, now - since, since, now};
    if (quotas && quotas->end_nsec > since) {
        __u64 stalled = before == STALLED_UNKNOWN
                            ? quotas->end_nsec - later(since, quotas->start_nsec)
                            : later(quotas->stalled_nsec, before) - before;
        stalled = earlier(stalled, claim.nsec);
        add_blame(waiter, quotas->cgroup, stalled);
        claim.nsec -= stalled;
        /* Who ran during a stall delayed nobody, and only the latest stall's times are kept. */
        claim.from = later(since, quotas->previous_end_nsec);
        claim.gap_start = quotas->start_nsec;
        claim.gap_end = quotas->end_nsec;
    }
    struct claim *passed = bpf_map_lookup_elem(&claims, &claimant);
    if (passed)
        *passed = claim;
    share_out(claimant, task_cpu(task));
}

static __always_inline void note_turn(__u32 cpu, struct task_struct *task, __u64 cgroup, __u64 now,
                                      bool only_if_first)
{
    struct cpu_history *history = bpf_map_lookup_elem(&by_cpu, &cpu);
    if (!history)
        return;
    struct turn *turn = &history->turns[history->latest % TURNS_KEPT];
    if (!only_if_first || turn->cgroup == KEY_NONE) {
        history->runner = (__u64)task;
        history->runner_since_nsec = only_if_first ? 0 : now;
    }
    /* The first turn has no start: it covers all the time since tracing began. */
    if (only_if_first && turn->cgroup == KEY_NONE)
        turn->cgroup = cgroup;
    else if (!only_if_first && turn->cgroup != cgroup)
        history->turns[++history->latest % TURNS_KEPT] = (struct turn){cgroup, now};
}

/* A wait behind cgdbg is the measurement's doing, so nobody is blamed for it. */
static __always_inline bool is_cgdbg(struct task_struct *task)
{
    struct mm_struct *memory = task->mm;
    return memory && settings.own_start_stack && memory->start_stack == settings.own_start_stack &&
           memory->start_code == settings.own_start_code;
}

static __always_inline struct placement place_runner(struct task_struct *task)
{
    const struct placement nobody = {KEY_IDLE, false};
    struct placement runner = task->pid ? place_typed_task(task) : nobody;
    return !runner.is_wanted && is_cgdbg(task) ? nobody : runner;
}

static __always_inline int on_wakeup(struct task_struct *task)
{
    if (!task->on_cpu && place_runner(task).is_wanted)
        begin_wait(task, bpf_ktime_get_ns(), BY_SCHEDULER);
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
    __u64 now = bpf_ktime_get_ns();
    __u32 cpu = bpf_get_smp_processor_id(), tid = previous->pid, state = task_state(previous);
    struct placement leaving = place_runner(previous);
    note_turn(cpu, previous, leaving.key, now, true);
    if (state & TASK_DEAD)
        bpf_map_delete_elem(&waits, &tid);
    else if (leaving.is_wanted && (preempt || state == TASK_RUNNING))
        begin_wait(previous, now, BY_SCHEDULER);

    __u64 arriving = place_runner(next).key;
    struct wait *wait = wait_of(next);
    if (wait)
        end_wait(next, wait, arriving, now, BY_SCHEDULER);
    note_turn(cpu, next, arriving, now, false);
    return 0;
}

/* The wait so far is the old CPU's doing. */
SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migrate, struct task_struct *task)
{
    struct wait *wait = wait_of(task);
    if (!wait)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    end_wait(task, wait, place_runner(task).key, now, BY_SCHEDULER);
    *wait = (struct wait){now, STALLED_UNKNOWN};
    return 0;
}

/* After sched_switch, so that no wait begins whose end would be missed. */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wake, struct task_struct *task)
{
    return on_wakeup(task);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_wake_new, struct task_struct *task)
{
    return on_wakeup(task);
}

/* These two run at the start and at the end, or a task that starves throughout would go unseen. */
SEC("iter/task")
int find_waiters(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || task_state(task) != TASK_RUNNING)
        return 0;
    struct placement runner = place_runner(task);
    if (task->on_cpu)
        note_turn(task_cpu(task), task, runner.key, 0, true);
    else if (runner.is_wanted)
        begin_wait(task, bpf_ktime_get_ns(), BY_ITERATOR);
    /* It may have got its CPU meanwhile. */
    barrier();
    struct wait *wait = wait_of(task);
    if (wait && (task->on_cpu || task_state(task) != TASK_RUNNING))
        wait->since_nsec = 0;
    return 0;
}

SEC("iter/task")
int settle_waiters(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct wait *wait = task ? wait_of(task) : NULL;
    if (wait)
        end_wait(task, wait, place_runner(task).key, bpf_ktime_get_ns(), BY_ITERATOR);
    return 0;
}

SEC("raw_tp/block_rq_complete")
int BPF_PROG(on_complete, struct request *request, int error, unsigned bytes)
{
    struct flight flight;
    if (!flight_end(request, bytes, &flight))
        return 0;
    struct disk_use_key key = {flight.cgroup, flight.disk};
    struct disk_use none = {0};
    struct disk_use *use = find_or_add(&disk_uses, &key, &none);
    if (use) {
        __sync_fetch_and_add(&use->requests, 1);
        __sync_fetch_and_add(&use->bytes, flight.bytes);
        __sync_fetch_and_add(&use->nsec, bpf_ktime_get_ns() - flight.start_nsec);
    }
    return 0;
}

SEC("raw_tp/block_rq_issue")
int on_issue(__u64 *arguments)
{
    struct flight flight = flight_begin(request_argument(arguments), true, BPF_ANY);
    /* Any task can issue a request that another has queued. */
    struct task_struct *task = current_task();
    struct cgroup *cgroup = cgroup_of(task, ROLE_IO);
    if (flight.bytes && flight.cgroup == CGROUP_KEY(BPF_CORE_READ(cgroup, kn, id), ROLE_IO))
        blame_program(flight.disk, flight.cgroup, (__u64)task, flight.bytes);
    return 0;
}
