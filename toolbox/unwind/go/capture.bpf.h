/* When a Go thread is on its system stack or its signal stack, this copies its goroutine's too. */
#pragma once

#include "unwind/go/thread_reader.h"

enum {
    GO_COPY_MAX_BYTES = CAPTURE_MAX_BYTES - sizeof(struct go_thread)
};

static __always_inline __u64 go_peek(void *process, __u64 address)
{
    __u64 word; /* a read that fails clears it */
    bpf_probe_read_user(&word, sizeof(word), (const void *)address);
    return word;
}

/* Where a signal stopped the goroutine is not known here, so the copy is then its outer end. */
static __always_inline __u64 go_copy_start(const struct go_plan *plan, __u64 m,
                                           const struct go_thread *thread, __u64 sp)
{
    __u64 signal_g = go_peek(NULL, m + plan->m_gsignal);
    if (sp < go_peek(NULL, signal_g + GO_G_STACK_LOW) ||
        sp >= go_peek(NULL, signal_g + GO_G_STACK_HIGH)) {
        if (go_is_on_goroutine(thread, thread->vdso_sp))
            return thread->vdso_sp;
        if (go_is_on_goroutine(thread, thread->saved_sp))
            return thread->saved_sp;
    }
    return thread->stack_high - thread->stack_low > GO_COPY_MAX_BYTES
               ? thread->stack_high - GO_COPY_MAX_BYTES
               : thread->stack_low;
}

__noinline int capture_go(void)
{
    const struct capture_request *request = capture_request();
    struct go_thread *thread = (struct go_thread *)capture_area();
    if (!request || !thread)
        return 0;
    const struct go_plan *plan = (const struct go_plan *)request->plan.words;
    __u64 m = go_find_m(NULL, plan, request->thread_pointer, request->registers.at[GO_G_REGISTER]);
    if (!m)
        return 0;
    go_read_thread(NULL, plan, m, thread);
    __u64 sp = request->registers.at[REGISTER_SP];
    if (!thread->stack_high || go_is_on_goroutine(thread, sp))
        return sizeof(*thread);

    thread->copy_start = go_copy_start(plan, m, thread, sp);
    __u64 size = thread->stack_high - thread->copy_start;
    /* Keeps the compiler from testing one register and passing another, which 5.10 refuses. */
    asm volatile("" : "+r"(size));
    if (size > GO_COPY_MAX_BYTES)
        size = GO_COPY_MAX_BYTES;
    if (bpf_probe_read_user(thread + 1, size, (const void *)thread->copy_start) < 0)
        return sizeof(*thread);
    return sizeof(*thread) + size;
}
