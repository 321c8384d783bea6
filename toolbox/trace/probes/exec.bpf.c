#include "trace/probes/exec.h"
#include "bpf/scope.h"
#include "bpf/syscalls.h"

struct linux_binprm {
    const char *filename, *interp;
} RELOCATED;

/* One each, since a program can be preempted by the other. */
SCRATCH_MAP(scratch, struct exec_record);
SCRATCH_MAP(failure_scratch, struct exec_record);

static __always_inline struct exec_record *begin_event(void *map, int result, __u64 *cgroup)
{
    struct task_struct *task = current_task();
    struct placement owner = place_task(task);
    struct exec_record *event = owner.is_wanted ? scratch_of(map) : NULL;
    if (!event)
        return NULL;
    describe_task(task, &event->base.task);
    read_process_pids(BPF_CORE_READ(task, real_parent), &event->parent);
    event->result = result;
    event->is_cut = event->is_script = false;
    *cgroup = owner.key;
    return event;
}

/* The arguments are read from the new process's stack, where the kernel has just put them. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_pid, struct linux_binprm *binary)
{
    __u64 cgroup;
    struct exec_record *event = begin_event(&scratch, 0, &cgroup);
    if (!event)
        return 0;
    const char *path = BPF_CORE_READ(binary, filename);
    bpf_probe_read_kernel_str(event->path, sizeof(event->path), path);
    event->is_script = path != BPF_CORE_READ(binary, interp);
    __u64 start = task->mm->arg_start, size = task->mm->arg_end - start;
    event->is_cut = size > EXEC_ARGS_SIZE;
    barrier_var(size);
    if (size > EXEC_ARGS_SIZE)
        size = EXEC_ARGS_SIZE;
    if (bpf_probe_read_user(event->args, size, (void *)start) < 0) {
        event->is_cut = true;
        size = 0;
    }
    send_event(&event->base.head, cgroup, offsetof(struct exec_record, args) + size);
    return 0;
}

/*
 * Returns the bytes used afterwards. The verifier checks a global function once, whereas inline it
 * would follow every sum of lengths, which on Linux 6.12 passes its limit.
 */
__noinline int copy_failed_arg(__u64 address, __u64 used)
{
    struct exec_record *event = scratch_of(&failure_scratch);
    barrier_var(used);
    if (!event || used > EXEC_ARGS_SIZE - FAILED_EXEC_ARG_SIZE)
        return used;
    long length =
        bpf_probe_read_user_str(event->args + used, FAILED_EXEC_ARG_SIZE, (void *)address);
    event->is_cut |= length <= 0 || length == FAILED_EXEC_ARG_SIZE;
    /* An exec that fails early has not faulted its arguments in, and BPF cannot. */
    if (length <= 0) {
        __builtin_memcpy(event->args + used, "?", 2);
        length = 2;
    }
    return used + length;
}

/* Returns the bytes used. Global, so that the verifier's work does not multiply with the paths. */
__noinline int copy_failed_args(__u64 list, __u64 pointer_size)
{
    struct exec_record *event = scratch_of(&failure_scratch);
    int used = 0;
    for (int i = 0; event && i <= FAILED_EXEC_ARGS_MAX; i++) {
        __u64 word = 0;
        bpf_probe_read_user(&word, ((pointer_size - 1) & 7) + 1, (void *)list + i * pointer_size);
        if (!word)
            break;
        if (i == FAILED_EXEC_ARGS_MAX)
            event->is_cut = true;
        else
            used = copy_failed_arg(word, used);
    }
    return used;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_failure, struct pt_regs *registers, long result)
{
    if ((int)result >= 0)
        return 0;
    struct syscall call = syscall_of(registers);
    if (call.name != SYSCALL_EXECVE && call.name != SYSCALL_EXECVEAT)
        return 0;
    __u64 path = call.name == SYSCALL_EXECVE ? call.arguments[0] : call.arguments[1];
    __u64 list = call.name == SYSCALL_EXECVE ? call.arguments[1] : call.arguments[2];
    __u64 cgroup;
    struct exec_record *event = begin_event(&failure_scratch, result, &cgroup);
    if (!event)
        return 0;
    if (bpf_probe_read_user_str(event->path, sizeof(event->path), (void *)path) < 0)
        event->path[0] = '\0';
    __u64 size = (__u32)copy_failed_args(list, call.is_32_bit ? 4 : 8);
    barrier_var(size);
    if (size <= EXEC_ARGS_SIZE)
        send_event(&event->base.head, cgroup, offsetof(struct exec_record, args) + size);
    return 0;
}
