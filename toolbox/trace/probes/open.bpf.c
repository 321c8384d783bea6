#include "trace/probes/open.h"
#include "bpf/paths.h"
#include "bpf/scope.h"
#include "bpf/syscalls.h"

const volatile struct open_settings settings SEC(".rodata.settings");

SCRATCH_MAP(scratch, struct open_record);

enum {
    CREAT_FLAGS = 01101, /* O_CREAT | O_WRONLY | O_TRUNC */
    RESOLVE_IN_ROOT = 0x10,
};

__noinline int report_open(int directory, __u64 path, __u32 flags, __u64 resolve, int result)
{
    struct task_struct *task = current_task();
    struct placement owner = place_task(task);
    struct open_record *event = owner.is_wanted ? scratch_of(&scratch) : NULL;
    if (!event)
        return 0;
    describe_task(task, &event->base.task);
    event->result = result;
    event->flags = flags;
    __u64 length = bpf_probe_read_user_str(event->data, OPEN_PATH_SIZE, (void *)path);
    barrier_var(length);
    if (length > OPEN_PATH_SIZE)
        length = 0;
    event->path_bytes = length;
    event->is_relative = length > 1 && (event->data[0] != '/' || (resolve & RESOLVE_IN_ROOT));
    __u64 size = event->is_relative ? find_path(address_of(task), directory) : 0;
    size = size ? copy_found_path(event->data + length, size) : 0;
    event->directory_bytes = size;
    size += length;
    barrier_var(size);
    if (size <= sizeof(event->data))
        send_event(&event->base.head, owner.key, offsetof(struct open_record, data) + size);
    return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, struct pt_regs *registers, long result)
{
    if (settings.only_failures && (int)result >= 0)
        return 0;
    struct syscall call = syscall_of(registers);
    __u64 how[3] = {0}; /* flags, mode and resolve */
    switch (call.name) {
    case SYSCALL_OPEN:
        report_open(AT_FDCWD, call.arguments[0], call.arguments[1], 0, result);
        break;
    case SYSCALL_CREAT:
        report_open(AT_FDCWD, call.arguments[0], CREAT_FLAGS, 0, result);
        break;
    case SYSCALL_OPENAT:
        report_open(call.arguments[0], call.arguments[1], call.arguments[2], 0, result);
        break;
    case SYSCALL_OPENAT2:
        bpf_probe_read_user(how, sizeof(how), (void *)call.arguments[2]);
        report_open(call.arguments[0], call.arguments[1], how[0], how[2], result);
        break;
    default:
        break;
    }
    return 0;
}
