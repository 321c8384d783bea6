/*
 * The kernel's structs, with only the members that are read. libbpf finds each member in the
 * running kernel's BTF, so order and gaps do not matter. A name after ___ is another layout.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define RELOCATED __attribute__((preserve_access_index))

enum cgroup_subsys_id {
    cpuset_cgrp_id,
    cpu_cgrp_id,
    cpuacct_cgrp_id,
    io_cgrp_id,
    memory_cgrp_id,
    devices_cgrp_id,
    freezer_cgrp_id,
    perf_event_cgrp_id,
    pids_cgrp_id,
};

enum {
    TASK_RUNNING = 0,
    TASK_DEAD = 0x80,
    PF_KTHREAD = 0x200000,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
    struct list_head *next;
};

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup_root {
    char name[64];
};

struct cgroup {
    struct cgroup_subsys_state self;
    int level;
    struct kernfs_node *kn;
    struct cgroup_root *root;
    struct cgroup *ancestors[0]; /* Linux 6.1 */
};

struct cgrp_cset_link {
    struct cgroup *cgrp;
    struct list_head cgrp_link;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
    struct list_head cgrp_links;
};

struct ns_common {
    unsigned inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

typedef struct {
    __u32 val;
} kuid_t;

struct cred {
    kuid_t uid;
};

struct mm_struct {
    unsigned long start_code, start_stack, arg_start, arg_end;
    unsigned long saved_auxv[2];
    struct file *exe_file;
};

struct hrtimer {
    __s64 _softexpires;
};

struct cfs_bandwidth {
    __s64 period;
    struct hrtimer period_timer;
};

struct task_group {
    struct cgroup_subsys_state css;
    struct cfs_bandwidth cfs_bandwidth;
};

struct rq {
    int cpu;
};

struct cfs_rq {
    struct rq *rq;
    struct task_group *tg;
    int runtime_enabled;
    __s64 runtime_remaining;
    int throttled; /* one bit since Linux 6.18 */
};

struct sched_entity {
    struct sched_entity *parent;
    struct cfs_rq *cfs_rq;
};

struct thread_info {
    __u32 cpu;
    __u32 status;
};

struct super_block {
    unsigned long s_magic;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
    long long i_size;
};

struct qstr {
    const unsigned char *name;
};

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
};

struct dentry {
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct super_block *d_sb;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path root, pwd;
};

struct signal_struct {
    struct {
        int counter;
    } live;
    int group_exit_code;
    unsigned flags;
    struct mm_struct *oom_mm;
};

struct k_sigaction {
    struct sigaction {
        void *sa_handler;
    } sa;
};

struct sighand_struct {
    struct k_sigaction action[1];
};

struct thread_struct {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } uw; /* arm64 */
};

struct vm_struct {
    unsigned long size;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned __state;
    unsigned flags;
    unsigned on_cpu;
    struct sched_entity se;
    struct mm_struct *mm;
    int pid, tgid;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    const struct cred *real_cred;
    char comm[16];
    struct css_set *cgroups;
    struct fs_struct *fs;
    struct files_struct *files;
    int exit_code;
    __u64 start_time;
    struct signal_struct *signal;
    struct sighand_struct *sighand;
    void *stack;
    struct vm_struct *stack_vm_area;
    unsigned long nvcsw, nivcsw;
    struct thread_struct thread;
};

struct task_struct___old {
    long state;   /* until Linux 5.14 */
    unsigned cpu; /* until Linux 5.16 */
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
    unsigned long bx, cx, dx, si, di, orig_ax;
};
#elif defined(__TARGET_ARCH_arm64)
struct pt_regs {
    __u64 regs[31];
    __u64 pstate;
    __u64 orig_x0;
    __s32 syscallno;
};
#else
#error "the tracers know the registers of x86-64 and arm64"
#endif

#pragma clang attribute pop

/* The first argument of the function that a kprobe is on. */
static __always_inline void *first_argument(struct pt_regs *registers)
{
#if defined(__TARGET_ARCH_x86)
    return (void *)BPF_CORE_READ(registers, di);
#else
    return (void *)BPF_CORE_READ(registers, regs[0]);
#endif
}

/* These two take a pointer whose type the verifier knows, as a tp_btf program's arguments are. */
static __always_inline unsigned task_state(struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return task->__state;
    return ((struct task_struct___old *)task)->state;
}

static __always_inline unsigned task_cpu(struct task_struct *task)
{
    struct task_struct___old *old = (void *)task;
    if (bpf_core_field_exists(old->cpu))
        return old->cpu;
    return task->thread_info.cpu;
}

static __always_inline struct upid *number_at(struct pid *pid, __u32 level)
{
    return (void *)pid + bpf_core_field_offset(pid->numbers) +
           level * bpf_core_type_size(struct upid);
}

/* Hands a function's first argument to `handler`, by fentry or by kprobe: one of them is loaded. */
#define ON_KERNEL_FUNCTION(function, handler)                                                      \
    SEC("fentry/" #function) int handler##_fentry(void **arguments)                                \
    {                                                                                              \
        handler(arguments[0]);                                                                     \
        return 0;                                                                                  \
    }                                                                                              \
    SEC("kprobe/" #function) int handler##_kprobe(struct pt_regs *registers)                       \
    {                                                                                              \
        handler(first_argument(registers));                                                        \
        return 0;                                                                                  \
    }

#define DEFINE_MAP(name, kind, key_type, value_type, size)                                         \
    struct {                                                                                       \
        __uint(type, kind);                                                                        \
        __uint(max_entries, size);                                                                 \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

/* One value for each CPU, for what is too large for the stack. */
#define SCRATCH_MAP(name, value_type)                                                              \
    DEFINE_MAP(name, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, value_type, 1)

static __always_inline void *scratch_of(void *map)
{
    __u32 first = 0;
    return bpf_map_lookup_elem(map, &first);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
