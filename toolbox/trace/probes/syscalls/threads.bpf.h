/* What is known about each traced thread, from one tracepoint to the next. */
#pragma once

#include "trace/probes/syscalls/capture.bpf.h"

enum {
    EARLY_RECORDS_MAX = 128,
    ALL_PID_LEVELS = (1 << PID_LEVELS_SENT) - 1,
};

enum phase {
    PHASE_UNKNOWN,       /* it may be in a call that began before the trace */
    PHASE_NEWBORN,       /* on x86-64 a child leaves fork() through sys_exit */
    PHASE_BETWEEN_CALLS, /* so its next call is sure to be seen from the entry */
    PHASE_IN_CALL,
    PHASE_IN_OLD_CALL, /* it was blocked when the trace began */
    PHASE_IN_OTHER_CALL,
};

struct thread {
    struct syscall_request request;
    __u64 cgroup;
    __u64 start_nsec;
    __u32 address_room;
    __u8 phase;
    __u8 pid_levels;
    __u8 has_early_record;
};

/* By the task's address, since an exec can change a thread's id. */
DEFINE_MAP(threads, BPF_MAP_TYPE_HASH, __u64, struct thread, THREADS_TRACKED_MAX);
DEFINE_MAP(early_records, BPF_MAP_TYPE_HASH, __u64, struct syscall_record, EARLY_RECORDS_MAX);

__noinline int is_listed_pid(__u32 pid)
{
#pragma unroll
    for (int i = 0; i < SYSCALL_PIDS_MAX; i++)
        if (i < settings.pid_count && settings.pids[i] == pid)
            return true;
    return false;
}

/* Only user space knows which PID namespace is the container's, so this tries each. */
__noinline int pid_levels_of(__u64 address)
{
    struct task_struct *task = (void *)address;
    struct traced_pids process, thread;
    read_process_pids(task, &process);
    if (process.at[0] == settings.own_pid)
        return 0;
    if (settings.pid_count == 0)
        return ALL_PID_LEVELS;
    read_pids(BPF_CORE_READ(task, thread_pid), &thread);
    int levels = 0;
#pragma unroll
    for (int level = 0; level < PID_LEVELS_SENT; level++)
        levels |= (is_listed_pid(process.at[level]) | is_listed_pid(thread.at[level])) << level;
    return levels;
}

__noinline int add_thread(__u64 task, __u32 phase, __u32 inherited_levels)
{
    struct thread thread = {.phase = phase, .pid_levels = pid_levels_of(task) | inherited_levels};
    find_or_add(&threads, &task, &thread);
    return 0;
}

static __always_inline void forget_early_record(__u64 task, struct thread *thread)
{
    if (thread->has_early_record)
        bpf_map_delete_elem(&early_records, &task);
    thread->has_early_record = false;
}

static __always_inline void forget_thread(__u64 task, struct thread *thread)
{
    forget_early_record(task, thread);
    bpf_map_delete_elem(&threads, &task);
}

static __always_inline bool is_selected(const struct thread *thread)
{
    struct syscall_plan *plan = plan_of(&thread->request);
    return plan && plan->is_selected && thread->pid_levels;
}
