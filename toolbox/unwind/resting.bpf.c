/* Writes the registers of each thread of the wanted processes. */
#include "unwind/task_registers.bpf.h"

DEFINE_MAP(wanted, BPF_MAP_TYPE_HASH, __u32, __u32, 1);
SCRATCH_MAP(scratch, struct resting_state);

/* As the reader numbers it. The iterator visits only the tasks of the reader's PID namespace. */
static __always_inline __u32 number_of(struct pid *pid)
{
    struct task_struct *reader = (void *)bpf_get_current_task();
    struct upid *number = number_at(pid, BPF_CORE_READ(reader, thread_pid, level));
    return BPF_CORE_READ(number, nr);
}

SEC("iter/task")
int list_registers(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct resting_state *state = scratch_of(&scratch);
    if (!task || !state)
        return 0;
    __u32 process = number_of(BPF_CORE_READ(task, group_leader, thread_pid));
    if (!bpf_map_lookup_elem(&wanted, &process))
        return 0;
    __s32 call_number;
    state->host_tid = number_of(BPF_CORE_READ(task, thread_pid));
    /* In this order, a thread that runs at any time between two readings shows in one of them. */
    state->is_running = task->on_cpu;
    state->switch_count = switch_count_of(task);
    state->thread_pointer = thread_pointer_of(task);
    read_user_registers(task, &state->registers, &call_number);
    bpf_seq_write(context->meta->seq, state, sizeof(*state));
    return 0;
}
