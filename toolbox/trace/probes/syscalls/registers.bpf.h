/* A call's number and arguments, from the registers that the kernel saved at its entry. */
#pragma once

#include "trace/probes/syscalls/record.h"
#include "unwind/task_registers.bpf.h"

static __always_inline void cut_to_32_bits(struct syscall_request *request)
{
#pragma unroll
    for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
        request->arguments[i] = (__u32)request->arguments[i];
}

#if defined(__TARGET_ARCH_x86)

enum {
    STATUS_32_BIT_CALL = 2, /* TS_COMPAT */
    X32_CALL_BIT = 0x40000000,
    USER_32_BIT_CODE_SELECTOR = 0x23,
    RESULT_DURING_CALL = -38, /* -ENOSYS */
};

/* Not inlined, so that its stack is not part of the longest chain of calls. */
static __noinline int read_request(struct task_struct *task, const void *registers,
                                   struct syscall_request *request)
{
    struct saved_registers r;
    bpf_probe_read_kernel(&r, sizeof(r), registers);
    int number = r.call_number;
    if (BPF_CORE_READ(task, thread_info.status) & STATUS_32_BIT_CALL) {
        *request =
            (struct syscall_request){{r.bx, r.cx, r.dx, r.si, r.di, r.bp}, number, ABI_32_BIT};
        cut_to_32_bits(request);
        return 0;
    }
    bool is_x32 = number > 0 && (number & X32_CALL_BIT);
    *request = (struct syscall_request){{r.di, r.si, r.dx, r.r10, r.r8, r.r9},
                                        is_x32 ? number & ~X32_CALL_BIT : number,
                                        is_x32 ? ABI_X32 : ABI_NATIVE};
    return 0;
}

/* NULL if they are not a user program's. */
static __always_inline void *registers_of(struct task_struct *task)
{
    struct saved_registers *saved = kernel_stack_top(task) - sizeof(*saved);
#pragma unroll
    for (int i = 0; i < 2; i++) {
        __u16 selector = 0;
        bpf_probe_read_kernel(&selector, sizeof(selector), &saved->cs);
        if (selector == USER_CODE_SELECTOR || selector == USER_32_BIT_CODE_SELECTOR)
            return saved;
        saved = (void *)saved - FRED_PADDING_BYTES;
    }
    return NULL;
}

/* A thread that is stopped or frozen on its way out still has the number of its last call. */
static __always_inline bool has_result(const struct saved_registers *saved)
{
    __s64 result = 0;
    bpf_probe_read_kernel(&result, sizeof(result), &saved->ax);
    return result != RESULT_DURING_CALL;
}

#else

enum {
    STATE_32_BIT = 0x10
};

/* The result replaces the first argument in x0. */
static __noinline int read_request(struct task_struct *task, const void *registers,
                                   struct syscall_request *request)
{
    const struct pt_regs *saved = registers;
    bpf_probe_read_kernel(request->arguments, sizeof(request->arguments), saved);
    request->arguments[0] = BPF_CORE_READ(saved, orig_x0);
    request->number = BPF_CORE_READ(saved, syscallno);
    request->abi = BPF_CORE_READ(saved, pstate) & STATE_32_BIT ? ABI_32_BIT : ABI_NATIVE;
    if (request->abi == ABI_32_BIT)
        cut_to_32_bits(request);
    return 0;
}

static __always_inline void *registers_of(struct task_struct *task)
{
    struct pt_regs *saved = kernel_stack_top(task) - bpf_core_type_size(struct pt_regs);
    __u64 mode = BPF_CORE_READ(saved, pstate) & EXCEPTION_LEVEL_AND_WIDTH;
    return mode == 0 || mode == STATE_32_BIT ? saved : NULL;
}

/* Here the kernel forgets the call's number before it stops or freezes a thread. */
static __always_inline bool has_result(const void *saved)
{
    return false;
}

#endif
