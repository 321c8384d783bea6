/*
 * A system call as sys_exit sees it. The tracepoints of single calls need tracefs; this one does
 * not, and by then the pages of the arguments have been faulted in.
 */
#pragma once

#include "bpf/kernel.h"

enum syscall_name {
    SYSCALL_OTHER,
    SYSCALL_OPEN,
    SYSCALL_CREAT,
    SYSCALL_OPENAT,
    SYSCALL_OPENAT2,
    SYSCALL_EXECVE,
    SYSCALL_EXECVEAT,
    SYSCALL_CONNECT,
};

struct syscall {
    enum syscall_name name;
    bool is_32_bit;
    __u64 arguments[3];
};

#if defined(__TARGET_ARCH_x86)

enum {
    TS_COMPAT = 2
};

static __always_inline enum syscall_name name_for_32_bits(long number)
{
    return number == 5     ? SYSCALL_OPEN
           : number == 8   ? SYSCALL_CREAT
           : number == 295 ? SYSCALL_OPENAT
           : number == 437 ? SYSCALL_OPENAT2
           : number == 11  ? SYSCALL_EXECVE
           : number == 358 ? SYSCALL_EXECVEAT
           : number == 362 ? SYSCALL_CONNECT
                           : SYSCALL_OTHER;
}

static __always_inline enum syscall_name name_for_64_bits(long number)
{
    return number == 2     ? SYSCALL_OPEN
           : number == 85  ? SYSCALL_CREAT
           : number == 257 ? SYSCALL_OPENAT
           : number == 437 ? SYSCALL_OPENAT2
           : number == 59  ? SYSCALL_EXECVE
           : number == 322 ? SYSCALL_EXECVEAT
           : number == 42  ? SYSCALL_CONNECT
                           : SYSCALL_OTHER;
}

static __always_inline struct syscall syscall_of(struct pt_regs *r)
{
    int number = r->orig_ax;
    if (!name_for_64_bits(number) && !name_for_32_bits(number))
        return (struct syscall){SYSCALL_OTHER};
    struct task_struct *task = (void *)bpf_get_current_task();
    if (BPF_CORE_READ(task, thread_info.status) & TS_COMPAT)
        return (struct syscall){
            name_for_32_bits(number), true, {(__u32)r->bx, (__u32)r->cx, (__u32)r->dx}};
    return (struct syscall){name_for_64_bits(number), false, {r->di, r->si, r->dx}};
}

#else

enum {
    PSR_MODE32_BIT = 0x10
};

static __always_inline enum syscall_name name_for_32_bits(long number)
{
    return number == 5     ? SYSCALL_OPEN
           : number == 8   ? SYSCALL_CREAT
           : number == 322 ? SYSCALL_OPENAT
           : number == 437 ? SYSCALL_OPENAT2
           : number == 11  ? SYSCALL_EXECVE
           : number == 387 ? SYSCALL_EXECVEAT
           : number == 283 ? SYSCALL_CONNECT
                           : SYSCALL_OTHER;
}

static __always_inline enum syscall_name name_for_64_bits(long number)
{
    return number == 56    ? SYSCALL_OPENAT
           : number == 437 ? SYSCALL_OPENAT2
           : number == 221 ? SYSCALL_EXECVE
           : number == 281 ? SYSCALL_EXECVEAT
           : number == 203 ? SYSCALL_CONNECT
                           : SYSCALL_OTHER;
}

/* The result has replaced the first argument in x0. */
static __always_inline struct syscall syscall_of(struct pt_regs *r)
{
    if (r->pstate & PSR_MODE32_BIT)
        return (struct syscall){name_for_32_bits(r->syscallno),
                                true,
                                {(__u32)r->orig_x0, (__u32)r->regs[1], (__u32)r->regs[2]}};
    return (struct syscall){
        name_for_64_bits(r->syscallno), false, {r->orig_x0, r->regs[1], r->regs[2]}};
}

#endif
