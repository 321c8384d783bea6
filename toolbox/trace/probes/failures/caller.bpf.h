/* The ids, capabilities and limits that the kernel judged a call by. */
#pragma once

#include "bpf/scope.h"
#include "trace/probes/failures/record.h"

enum ucount_type {
    UCOUNT_INOTIFY_INSTANCES,
    UCOUNT_INOTIFY_WATCHES,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct group_info {
    int ngroups;
    kuid_t gid[0];
};

struct user_namespace {
    int level;
    long ucount_max[1]; /* of int until Linux 5.14 */
};

struct cred___caller {
    kuid_t fsuid;
    struct {
        __u32 val;
    } fsgid;
    struct {
    } cap_effective; /* two words, and from Linux 6.3 one long */
    struct user_namespace *user_ns;
    struct group_info *group_info;
};

struct mm_struct___caller {
    int map_count;
    unsigned long total_vm, locked_vm, data_vm;
};

struct signal_struct___caller {
    struct rlimit {
        unsigned long rlim_cur;
    } rlim[1];
};

struct task_struct___caller {
    unsigned ptrace;
    unsigned long atomic_flags;
    struct {
        int mode;
    } seccomp;
};

struct super_block___caller {
    __u32 s_dev;
};

struct inode___caller {
    __u32 i_rdev;
    struct super_block___caller *i_sb;
};

#pragma clang attribute pop

#define MEMBER_ADDRESS(pointer, member)                                                            \
    ((void *)(pointer) + bpf_core_field_offset((pointer)->member))

static __always_inline __u64 namespace_limit(struct user_namespace *namespace, __u64 index)
{
    __u64 size = bpf_core_field_size(namespace->ucount_max[0]), limit = 0;
    void *address = MEMBER_ADDRESS(namespace, ucount_max) + index * size;
    if (size == sizeof(__u32))
        bpf_probe_read_kernel(&limit, sizeof(__u32), address);
    else
        bpf_probe_read_kernel(&limit, sizeof(__u64), address);
    return limit;
}

static __always_inline void read_credentials(struct task_struct *task,
                                             struct failure_caller *caller)
{
    struct cred___caller *cred = (void *)BPF_CORE_READ(task, real_cred);
    struct group_info *groups = BPF_CORE_READ(cred, group_info);
    struct user_namespace *namespace = BPF_CORE_READ(cred, user_ns);
    caller->uid = BPF_CORE_READ(cred, fsuid.val);
    caller->gid = BPF_CORE_READ(cred, fsgid.val);
    bpf_probe_read_kernel(&caller->capabilities, sizeof(__u64),
                          MEMBER_ADDRESS(cred, cap_effective));
    caller->group_count = BPF_CORE_READ(groups, ngroups);
    __u64 count = caller->group_count;
    count = count < CALLER_GROUPS_MAX ? count : CALLER_GROUPS_MAX;
    barrier_var(count);
    if (count <= CALLER_GROUPS_MAX)
        bpf_probe_read_kernel(caller->groups, count * sizeof(__u32), MEMBER_ADDRESS(groups, gid));
    caller->is_in_user_namespace = BPF_CORE_READ(namespace, level) > 0;
    caller->inotify_instances_max = caller->inotify_watches_max = 0;
    if (bpf_core_enum_value_exists(enum ucount_type, UCOUNT_INOTIFY_WATCHES)) {
        caller->inotify_instances_max = namespace_limit(
            namespace, bpf_core_enum_value(enum ucount_type, UCOUNT_INOTIFY_INSTANCES));
        caller->inotify_watches_max = namespace_limit(
            namespace, bpf_core_enum_value(enum ucount_type, UCOUNT_INOTIFY_WATCHES));
    }
}

static __always_inline void read_limits(struct task_struct *task, struct failure_caller *caller)
{
    struct signal_struct___caller *signal = (void *)BPF_CORE_READ(task, signal);
    __u64 *pairs = MEMBER_ADDRESS(signal, rlim);
#pragma unroll
    for (int i = 0; i < CALLER_LIMITS; i++)
        bpf_probe_read_kernel(&caller->limits[i], sizeof(__u64), pairs + 2 * i);
    struct mm_struct___caller *memory = (void *)BPF_CORE_READ(task, mm);
    caller->mappings = BPF_CORE_READ(memory, map_count);
    caller->mapped_pages = BPF_CORE_READ(memory, total_vm);
    caller->data_pages = BPF_CORE_READ(memory, data_vm);
    caller->locked_pages = BPF_CORE_READ(memory, locked_vm);
}

/* The inode may be NULL. */
static __always_inline void read_caller(struct failure_caller *caller, struct inode *inode,
                                        bool was_skipped)
{
    struct task_struct *task = current_task();
    struct task_struct___caller *flags = (void *)task;
    struct inode___caller *on_device = (void *)inode;
    read_credentials(task, caller);
    read_limits(task, caller);
    caller->inode = BPF_CORE_READ(inode, i_ino);
    caller->device = BPF_CORE_READ(on_device, i_sb, s_dev);
    caller->has_no_new_privs = BPF_CORE_READ(flags, atomic_flags) & 1;
    caller->has_seccomp =
        bpf_core_field_exists(flags->seccomp) && BPF_CORE_READ(flags, seccomp.mode);
    /* A ptracer is the only other thing that can skip a call before its entry is traced. */
    caller->is_from_seccomp = was_skipped && caller->has_seccomp && !BPF_CORE_READ(flags, ptrace);
}
