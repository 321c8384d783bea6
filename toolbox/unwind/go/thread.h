/* What the BPF code and the sandbox both know of a thread of a Go program. */
#pragma once

#include "unwind/thread_state.h"

/* These have been the same since Go 1.5, because cgo's C code and the linker rely on them. */
enum {
    GO_G_STACK_LOW = 0,
    GO_G_STACK_HIGH = 8,
};

/* The register that holds the current g while Go code runs. */
#define GO_G_REGISTER (UNWIND_X86 ? 14 : 28)

/* The words of a capture_plan: offsets in the runtime's structs, under the runtime's names. */
struct go_plan {
    __u64 tls_g; /* from the thread pointer */
    __u64 g_m, g_goid, g_sched_sp, g_sched_pc, g_sched_lr, g_syscallsp;
    __u64 m_g0, m_gsignal, m_curg, m_vdso_sp, m_vdso_pc;
};

/* What leads from a thread's system stack back to its goroutine. All is 0 that it does not have. */
struct go_thread {
    __u64 system_sp; /* where the system stack starts when the thread switches to it */
    __u64 vdso_sp, vdso_pc;
    __u64 goid, stack_low, stack_high;
    __u64 saved_sp, saved_pc, saved_lr, syscall_sp;
    /* In a capture, the goroutine's stack from this address on follows the struct. */
    __u64 copy_start;
};

static inline int go_is_on_goroutine(const struct go_thread *thread, __u64 sp)
{
    return sp >= thread->stack_low && sp < thread->stack_high;
}
