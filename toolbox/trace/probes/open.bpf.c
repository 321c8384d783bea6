#include "trace/probes/open.h"
#include "bpf/scope.h"
#include "bpf/syscalls.h"

const volatile struct open_settings settings SEC(".rodata.settings");

SCRATCH_MAP(scratch, struct open_record);

enum {
    CREAT_FLAGS = 01101 /* O_CREAT | O_WRONLY | O_TRUNC */
};

__noinline int report_open(__u64 path, __u32 flags, int result)
{
    struct task_struct *task = current_task();
    struct placement owner = place_task(task);
    struct open_record *event = owner.is_wanted ? scratch_of(&scratch) : NULL;
    if (!event)
        return 0;
    describe_task(task, &event->base.task);
    event->result = result;
    event->flags = flags;
    __u64 length = bpf_probe_read_user_str(event->path, sizeof(event->path), (void *)path);
    barrier_var(length);
    if (length > sizeof(event->path))
        length = 0;
    send_event(&event->base.head, owner.key, offsetof(struct open_record, path) + length);
    return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, struct pt_regs *registers, long result)
{
    if (settings.only_failures && (int)result >= 0)
        return 0;
    struct syscall call = syscall_of(registers);
    __u32 flags = 0;
    switch (call.name) {
    case SYSCALL_OPEN:
        report_open(call.arguments[0], call.arguments[1], result);
        break;
    case SYSCALL_CREAT:
        report_open(call.arguments[0], CREAT_FLAGS, result);
        break;
    case SYSCALL_OPENAT:
        report_open(call.arguments[1], call.arguments[2], result);
        break;
    case SYSCALL_OPENAT2:
        /* struct open_how starts with them. */
        bpf_probe_read_user(&flags, sizeof(flags), (void *)call.arguments[2]);
        report_open(call.arguments[1], flags, result);
        break;
    default:
        break;
    }
    return 0;
}
