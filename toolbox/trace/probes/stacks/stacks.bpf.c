/*
 * Sends threads' stacks for the sandbox to unwind: at each tick of the CPU clock, at page faults,
 * or around sleeps. The last two come in floods, which stack_event.h's places hold back.
 */
#include "trace/probes/stacks/copy.bpf.h"

/* A sleep this long always gets its own stack. */
#define LONG_SLEEP_NSEC 1000000
#define BURST_NSEC 100000000

enum {
    /* Within a burst, each copy stands for at most this part of the events so far. */
    BURST_PARTS = 8,
};

struct sleep {
    __u64 since_nsec;
    __u64 place, cgroup;
    __u64 user_place; /* tells whether the thread is still in the same call */
    __u64 owed_nsec;  /* in the map `woken` */
    __u32 has_copy, is_in_call;
};

/* A place that is pushed out has been idle, and so has little or no weight left. */
DEFINE_MAP(places, BPF_MAP_TYPE_LRU_HASH, __u64, struct place, PLACES_MAX);
DEFINE_MAP(sleeps, BPF_MAP_TYPE_HASH, __u32, struct sleep, THREADS_TRACKED_MAX);
/* Threads that woke from a long sleep with no copy, and have yet to return from the call. */
DEFINE_MAP(woken, BPF_MAP_TYPE_HASH, __u32, struct sleep, 16384);

struct resting_record {
    struct stack_record record;
    __u64 kernel[KERNEL_DEPTH_MAX];
};

SCRATCH_MAP(resting, struct resting_record);

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static __always_inline __u64 user_place_of(struct task_struct *task,
                                           const struct stack_record *record)
{
    const __u64 *registers = record->thread.registers.at;
    /* A call that is to be restarted has its PC moved back, so only the SP tells. */
    return mix(mix(mix(0, BPF_CORE_READ(task, pid)), record->image.start_stack),
               registers[REGISTER_SP]);
}

/* Global, so that the loop's many exits are verified once. */
__noinline int find_place(void)
{
    struct workspace *work = workspace();
    if (!work)
        return 0;
    __u64 hash = mix(user_place_of(current_task(), &work->record),
                     work->record.thread.registers.at[REGISTER_PC]);
    __u64 *frames = (__u64 *)work->data;
    for (int i = 0; i < KERNEL_DEPTH_MAX && i * sizeof(*frames) < work->record.kernel_bytes; i++)
        hash = mix(hash, frames[i]);
    work->record.head.place = hash | 1;
    return 0;
}

static __always_inline bool ring_is_crowded(void)
{
    return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
           bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 2;
}

static __always_inline bool is_due_for_copy(struct place *place)
{
    __u64 now = bpf_ktime_get_ns();
    if (now - place->burst_start_nsec > BURST_NSEC) {
        place->burst_start_nsec = now;
        place->burst_count = 0;
    }
    bool is_due = place->skipped_count >= place->burst_count++ / BURST_PARTS && !ring_is_crowded();
    place->skipped_count = is_due ? 0 : place->skipped_count + 1;
    return is_due;
}

enum visit {
    VISIT_LOST,
    VISIT_COPIED,
    VISIT_COUNTED,
};

/* Only its own thread changes a place, so this needs no lock. */
static __always_inline enum visit visit_place(void *context, struct workspace *work, __u64 cgroup,
                                              __u64 weight)
{
    struct stack_head *head = &work->record.head;
    find_place();
    struct place *place = bpf_map_lookup_elem(&places, &head->place);
    if (place && !is_due_for_copy(place)) {
        place->weight += weight;
        return VISIT_COUNTED;
    }
    head->earlier_weight = place ? place->weight : 0;
    head->weight = weight;
    if (!send_record(context, work, cgroup))
        return VISIT_LOST;
    if (place)
        place->weight = 0;
    else
        bpf_map_update_elem(&places, &head->place, &(struct place){0}, BPF_ANY);
    return VISIT_COPIED;
}

SEC("perf_event")
int on_sample(void *context)
{
    if (!(__u32)bpf_get_current_pid_tgid())
        return 0;
    struct placement owner = place_task(current_task());
    struct workspace *work = owner.is_wanted ? begin_record(context, true) : NULL;
    if (!work)
        return 0;
    if (settings.source == STACKS_PAGE_FAULTS) {
        visit_place(context, work, owner.key, 1);
    } else {
        work->record.head.weight = 1;
        send_record(context, work, owner.key);
    }
    work->is_busy = false;
    return 0;
}

static __always_inline void send_weight(const struct sleep *sleep, __u64 weight)
{
    struct stack_head head = {.place = sleep->place, .weight = weight, .kind = STACK_WEIGHT};
    send_event(&head.base.head, sleep->cgroup, sizeof(head));
}

static __always_inline void add_to_place(const struct sleep *sleep, __u64 weight)
{
    struct place *place = bpf_map_lookup_elem(&places, &sleep->place);
    if (place)
        place->weight += weight;
    else
        send_weight(sleep, weight);
}

static __always_inline __u64 counted_length(const struct sleep *sleep)
{
    __u64 slept = bpf_ktime_get_ns() - sleep->since_nsec;
    return slept >= settings.shortest_nsec && slept <= settings.longest_nsec ? slept : 0;
}

/* The thread's memory is not yet in view here, so a stack that it still needs has to wait. */
static __always_inline void end_sleep(__u32 tid)
{
    struct sleep *found = bpf_map_lookup_elem(&sleeps, &tid);
    if (!found)
        return;
    struct sleep sleep = *found;
    __u64 slept = sleep.owed_nsec = counted_length(&sleep);
    if (bpf_map_delete_elem(&sleeps, &tid) < 0 || !slept)
        return;
    if (sleep.has_copy)
        send_weight(&sleep, slept);
    else if (slept < LONG_SLEEP_NSEC || !sleep.is_in_call ||
             bpf_map_update_elem(&woken, &tid, &sleep, BPF_NOEXIST) < 0)
        add_to_place(&sleep, slept);
}

/* The user side of a thread does not change until it returns from the call in which it slept. */
static __always_inline void settle_woken(void *context)
{
    __u32 tid = bpf_get_current_pid_tgid();
    struct sleep *sleep = bpf_map_lookup_elem(&woken, &tid);
    if (!sleep)
        return;
    bool is_sent = false;
    struct workspace *work = begin_record(context, false);
    if (work) {
        work->record.head.place = sleep->place;
        work->record.head.weight = sleep->owed_nsec;
        work->record.head.kind = STACK_AFTER_SLEEP;
        is_sent = work->mode == USER_64_BIT && !settings.skips_user &&
                  user_place_of(current_task(), &work->record) == sleep->user_place &&
                  !ring_is_crowded() && send_record(context, work, sleep->cgroup);
        work->is_busy = false;
    }
    if (!is_sent)
        add_to_place(sleep, sleep->owed_nsec);
    bpf_map_delete_elem(&woken, &tid);
}

SEC("raw_tp/sys_exit")
int on_return(void *context)
{
    settle_woken(context);
    return 0;
}

static __always_inline bool counts_state(__u32 state)
{
    return !(state & TASK_DEAD) && (!settings.state_mask || (state & settings.state_mask));
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
    end_sleep(next->pid);
    __u32 tid = previous->pid, state = task_state(previous);
    struct placement owner = tid ? place_typed_task(previous) : (struct placement){0};
    if (!owner.is_wanted)
        return 0;
    settle_woken(ctx);
    struct workspace *work = counts_state(state) ? begin_record(ctx, true) : NULL;
    if (!work) {
        /* The first iterator may have taken it for asleep just as it woke. */
        bpf_map_delete_elem(&sleeps, &tid);
        return 0;
    }
    work->record.head.is_leaving_cpu = true;
    enum visit visit = visit_place(ctx, work, owner.key, 0);
    struct sleep begun = {
        .since_nsec = bpf_ktime_get_ns(),
        .place = work->record.head.place,
        .cgroup = owner.key,
        .user_place = user_place_of(previous, &work->record),
        .has_copy = visit == VISIT_COPIED,
        .is_in_call = work->record.call_number >= 0,
    };
    work->is_busy = false;
    if (visit != VISIT_LOST && bpf_map_update_elem(&sleeps, &tid, &begun, BPF_ANY))
        count_lost();
    return 0;
}

/* Another task's memory cannot be read here, so this has only its registers. */
static __always_inline struct resting_record *describe_resting(struct task_struct *task)
{
    struct resting_record *rest = scratch_of(&resting);
    if (!rest)
        return NULL;
    bool has_stack = read_thread(task, &rest->record) == USER_64_BIT;
    name_thread(task, &rest->record);
    rest->record.head.kind = has_stack && !settings.skips_user ? STACK_AT_REST : STACK_OF_KERNEL;
    long size = 0;
    if (!settings.skips_kernel &&
        bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_task_stack))
        size = bpf_get_task_stack(task, rest->kernel, sizeof(rest->kernel), 0);
    rest->record.kernel_bytes = size > 0 ? size : 0;
    return rest;
}

static __always_inline bool send_resting(struct resting_record *rest, __u64 cgroup)
{
    __u64 size = rest->record.kernel_bytes;
    barrier_var(size);
    return size <= sizeof(rest->kernel) &&
           send_event(&rest->record.head.base.head, cgroup, sizeof(rest->record) + size);
}

/* A thread that is asleep throughout is often the one that is being looked for. */
SEC("iter/task")
int find_sleepers(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || task->on_cpu || !counts_state(task_state(task)))
        return 0;
    struct placement owner = place_task(task);
    struct resting_record *rest = owner.is_wanted ? describe_resting(task) : NULL;
    if (!rest)
        return 0;
    __u32 tid = task->pid;
    __u64 user_place = user_place_of(task, &rest->record);
    struct sleep found = {bpf_ktime_get_ns(), user_place | 1, owner.key, user_place,
                          .is_in_call = rest->record.call_number >= 0};
    rest->record.head.place = found.place;
    if (send_resting(rest, owner.key) &&
        bpf_map_update_elem(&sleeps, &tid, &found, BPF_NOEXIST) < 0 &&
        !bpf_map_lookup_elem(&sleeps, &tid))
        count_lost();
    return 0;
}

SEC("iter/task")
int end_sleeps(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    __u32 tid = task ? task->pid : 0;
    struct sleep *found = bpf_map_lookup_elem(&sleeps, &tid);
    if (!task || !found)
        return 0;
    struct sleep sleep = *found;
    __u64 slept = counted_length(&sleep);
    /* Of this and a thread that wakes just now, the one that deletes the entry counts it. */
    if (bpf_map_delete_elem(&sleeps, &tid) < 0 || task->on_cpu || !slept)
        return 0;
    struct resting_record *rest = sleep.has_copy ? NULL : describe_resting(task);
    if (rest && rest->record.head.kind == STACK_AT_REST) {
        rest->record.head.place = sleep.place;
        rest->record.head.weight = slept;
        send_resting(rest, sleep.cgroup);
    } else {
        send_weight(&sleep, slept);
    }
    return 0;
}
