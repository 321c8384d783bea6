/* Copies the running thread's registers and stack into a record. */
#pragma once

#include "bpf/scope.h"
#include "trace/probes/stacks/stack_event.h"
#include "unwind/capture.bpf.h"
#include "unwind/task_registers.bpf.h"

const volatile struct stack_settings settings SEC(".rodata.settings");

enum {
    KERNEL_BYTES_MAX = KERNEL_DEPTH_MAX * sizeof(__u64),
    DATA_BYTES_MAX = KERNEL_BYTES_MAX + CAPTURE_MAX_BYTES + COPY_PAGES_MAX * COPY_PAGE_BYTES,
    /* On x86-64 a function may keep saved registers this far below its SP. */
    RED_ZONE_BYTES = 128,
    /* Where the end of the stack is not known, what follows it may be any amount of heap. */
    BLIND_PAGES_MAX = 8,
    /* Go keeps its running goroutine in a register. That starts with the bounds of its stack. */
    REGISTER_GOROUTINE = UNWIND_X86 ? 14 : 28,
};

struct workspace {
    struct stack_record record;
    char data[DATA_BYTES_MAX];
    struct capture_request request;
    struct capture capture;
    __u32 is_busy; /* from Linux 6.13 a system call's tracepoint can be preempted */
    __u32 mode;
};

/* A per-CPU map would not take a value this large. The loader gives this an entry for each CPU. */
DEFINE_MAP(by_cpu, BPF_MAP_TYPE_ARRAY, __u32, struct workspace, 1);
DEFINE_MAP(plans, BPF_MAP_TYPE_LRU_HASH, struct image_id, struct capture_plan, PLANS_MAX);

static __always_inline struct workspace *workspace(void)
{
    __u32 cpu = bpf_get_smp_processor_id();
    return bpf_map_lookup_elem(&by_cpu, &cpu);
}

/* Without the barriers clang 19 adds the offset before the test, which the verifier refuses. */
static __always_inline const struct capture_request *capture_request(void)
{
    struct workspace *work = workspace();
    if (!work)
        return NULL;
    barrier_var(work);
    return &work->request;
}

static __always_inline struct capture *capture_area(void)
{
    struct workspace *work = workspace();
    if (!work)
        return NULL;
    barrier_var(work);
    return &work->capture;
}

static __always_inline enum user_mode read_thread(struct task_struct *task,
                                                  struct stack_record *record)
{
    record->head = (struct stack_head){0};
    record->kernel_bytes = record->capture_bytes = record->stack_bytes = 0;
    record->missing_pages = record->capture_kind = 0;
    record->thread.thread_pointer = thread_pointer_of(task);
    record->thread.switch_count = switch_count_of(task);
    record->image.start_code = BPF_CORE_READ(task, mm, start_code);
    record->image.start_stack = BPF_CORE_READ(task, mm, start_stack);
    return read_user_registers(task, &record->thread.registers, &record->call_number);
}

/* A function of its own, since the registers take much of the 512 bytes that a call chain has. */
__noinline int read_running_thread(void)
{
    struct workspace *work = workspace();
    if (work)
        work->mode = read_thread(current_task(), &work->record);
    return 0;
}

static __always_inline void name_thread(struct task_struct *task, struct stack_record *record)
{
    describe_task(task, &record->head.base.task);
    record->image.host_pid = record->head.base.task.pids.at[0];
    record->thread.host_tid = record->head.base.task.host_tid;
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *innermost = number_at(pid, BPF_CORE_READ(pid, level));
    record->inner_tid = BPF_CORE_READ(innermost, nr);
}

/* 0 if it is not known. libc keeps a thread's own record just above its stack. */
static __always_inline __u64 stack_end_of(const struct stack_record *record)
{
    const __u64 reach = COPY_PAGES_MAX * COPY_PAGE_BYTES;
    __u64 sp = record->thread.registers.at[REGISTER_SP], bounds[2] = {0};
    bpf_probe_read_user(bounds, sizeof(bounds),
                        (void *)record->thread.registers.at[REGISTER_GOROUTINE]);
    __u64 size = bounds[1] - bounds[0], self = 0;
    bpf_probe_read_user(&self, sizeof(self),
                        (void *)record->thread.registers.at[REGISTER_GOROUTINE] + 72);
    if (sp - bounds[0] < size && !(size & (size - 1)) &&
        self == record->thread.registers.at[REGISTER_GOROUTINE])
        return bounds[1];
    if (record->image.start_stack - sp < 128 * reach)
        return record->image.start_stack + sizeof(__u64);
    return record->thread.thread_pointer - sp < 16 * reach ? record->thread.thread_pointer : 0;
}

/* A page that was never touched cannot be read, as in the middle of a large local buffer. */
__noinline int copy_stack(void)
{
    struct workspace *work = workspace();
    if (!work)
        return 0;
    struct stack_record *record = &work->record;
    __u64 end = stack_end_of(record);
    record->stack_start =
        (record->thread.registers.at[REGISTER_SP] - RED_ZONE_BYTES) & ~(__u64)(COPY_PAGE_BYTES - 1);
    /* Linux 5.10 refuses a loop that clang enters in the middle, as it would this one. */
#pragma unroll
    for (__u64 page = 0; page < COPY_PAGES_MAX; page++) {
        if (!end && page == BLIND_PAGES_MAX)
            break;
        __u64 address = record->stack_start + page * COPY_PAGE_BYTES;
        __u64 offset = (__u64)record->kernel_bytes + record->capture_bytes + record->stack_bytes;
        barrier_var(offset);
        if ((end ? address >= end : page >= BLIND_PAGES_MAX) ||
            offset > DATA_BYTES_MAX - COPY_PAGE_BYTES)
            break;
        if (bpf_probe_read_user(work->data + offset, COPY_PAGE_BYTES, (void *)address) < 0) {
            if (!end && page > 0)
                break;
            record->missing_pages |= 1ULL << page;
        }
        record->stack_bytes += COPY_PAGE_BYTES;
    }
    return 0;
}

__noinline int copy_capture(void)
{
    struct workspace *work = workspace();
    struct capture_plan *plan = work ? bpf_map_lookup_elem(&plans, &work->record.image) : NULL;
    if (!plan)
        return 0;
    work->request.plan = *plan;
    work->request.registers = work->record.thread.registers;
    work->request.thread_pointer = work->record.thread.thread_pointer;
    __u64 size = capture_frames(plan->kind) & ~(sizeof(__u64) - 1);
    __u64 offset = work->record.kernel_bytes;
    barrier_var(size);
    barrier_var(offset);
    if (size > CAPTURE_MAX_BYTES || offset > KERNEL_BYTES_MAX)
        return 0;
    bpf_probe_read_kernel(work->data + offset, size, &work->capture);
    work->record.capture_kind = size ? plan->kind : CAPTURE_NONE;
    work->record.capture_bytes = size;
    return 0;
}

/* Returns the workspace, which the caller gives back; or NULL, and the event is lost. */
static __always_inline struct workspace *begin_record(void *context, bool with_kernel)
{
    struct workspace *work = workspace();
    if (!work || work->is_busy) {
        count_lost();
        return NULL;
    }
    work->is_busy = true;
    read_running_thread();
    long size = with_kernel && !settings.skips_kernel
                    ? bpf_get_stack(context, work->data, KERNEL_BYTES_MAX, 0)
                    : 0;
    work->record.kernel_bytes = size > 0 ? size : 0;
    return work;
}

static __always_inline bool send_record(void *context, struct workspace *work, __u64 cgroup)
{
    struct stack_record *record = &work->record;
    name_thread(current_task(), record);
    __u64 offset = record->kernel_bytes;
    barrier_var(offset);
    if (settings.skips_user || work->mode == USER_NONE) {
        record->head.kind = STACK_OF_KERNEL;
    } else if (work->mode == USER_64_BIT) {
        copy_capture();
        copy_stack();
    } else if (offset <= KERNEL_BYTES_MAX) {
        long size = bpf_get_stack(context, work->data + offset, KERNEL_BYTES_MAX, BPF_F_USER_STACK);
        record->stack_bytes = size > 0 ? size : 0;
        record->head.kind = STACK_ADDRESSES;
    }
    __u64 size = (__u64)record->kernel_bytes + record->capture_bytes + record->stack_bytes;
    barrier_var(size);
    return size <= DATA_BYTES_MAX &&
           send_event(&record->head.base.head, cgroup, sizeof(*record) + size);
}
