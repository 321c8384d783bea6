/* A task's user registers, which the kernel saves at the top of its kernel stack. */
#pragma once

#include "bpf/kernel.h"
#include "unwind/thread_state.h"

enum user_mode {
    USER_NONE, /* a kernel thread, or one that has given up its memory */
    USER_64_BIT,
    USER_OTHER,
};

/* bpf_task_pt_regs() would need Linux 5.15. The stack's size is a power of two, after a guard. */
static __always_inline void *kernel_stack_top(struct task_struct *task)
{
    __u64 size = 16384, area = 0;
    if (bpf_core_field_exists(task->stack_vm_area))
        area = BPF_CORE_READ(task, stack_vm_area, size);
    for (int i = 0; i < 4 && 2 * size < area; i++)
        size *= 2;
    return BPF_CORE_READ(task, stack) + size;
}

#if defined(__TARGET_ARCH_x86)

/* In the order of struct pt_regs, which ptrace has made part of the ABI. */
struct saved_registers {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    __s64 call_number;
    __u64 ip, cs, flags, sp, ss;
};

enum {
    USER_CODE_SELECTOR = 0x33,
    FRED_PADDING_BYTES = 16,
};

static __always_inline bool read_saved(struct task_struct *task, struct registers *registers,
                                       __s32 *call_number)
{
    struct saved_registers saved;
    void *start = kernel_stack_top(task) - sizeof(saved);
    bpf_probe_read_kernel(&saved, sizeof(saved), start);
    if ((__u16)saved.cs != USER_CODE_SELECTOR)
        bpf_probe_read_kernel(&saved, sizeof(saved), start - FRED_PADDING_BYTES);
    /* One by one: an initializer would keep a second copy on the stack, which has 512 bytes. */
    const __u64 *in_dwarf_order[REGISTER_COUNT] = {
        &saved.ax,  &saved.dx,  &saved.cx,  &saved.bx,  &saved.si,  &saved.di,
        &saved.bp,  &saved.sp,  &saved.r8,  &saved.r9,  &saved.r10, &saved.r11,
        &saved.r12, &saved.r13, &saved.r14, &saved.r15, &saved.ip};
#pragma unroll
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers->at[i] = *in_dwarf_order[i];
    *call_number = saved.call_number;
    return (__u16)saved.cs == USER_CODE_SELECTOR;
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
    return BPF_CORE_READ(task, thread.fsbase);
}

#else

enum {
    EXCEPTION_LEVEL_AND_WIDTH = 0x1f
};

/* struct pt_regs starts with x0 to x30, SP and PC, which is DWARF's order too. */
static __always_inline bool read_saved(struct task_struct *task, struct registers *registers,
                                       __s32 *call_number)
{
    struct pt_regs *saved = kernel_stack_top(task) - bpf_core_type_size(struct pt_regs);
    bpf_probe_read_kernel(registers->at, sizeof(registers->at), saved);
    *call_number = BPF_CORE_READ(saved, syscallno);
    return (BPF_CORE_READ(saved, pstate) & EXCEPTION_LEVEL_AND_WIDTH) == 0;
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
    return BPF_CORE_READ(task, thread.uw.tp_value);
}

#endif

/* The number of the system call is negative if it is in none. */
static __always_inline enum user_mode
read_user_registers(struct task_struct *task, struct registers *registers, __s32 *call_number)
{
    bool has_user_side = BPF_CORE_READ(task, mm) && !(BPF_CORE_READ(task, flags) & PF_KTHREAD);
    bool is_64_bit = read_saved(task, registers, call_number);
    registers->known = has_user_side && is_64_bit ? REGISTER_BIT(REGISTER_COUNT) - 1 : 0;
    return !has_user_side ? USER_NONE : is_64_bit ? USER_64_BIT : USER_OTHER;
}

/* It rises each time that the task leaves a CPU. */
static __always_inline __u64 switch_count_of(struct task_struct *task)
{
    return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}
