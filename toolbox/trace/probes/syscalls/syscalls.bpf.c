/*
 * Every system call on the host runs on_entry() and on_exit(). A thread that is not traced pays for
 * a failed lookup in `threads` in each, and for one look at its cgroup.
 */
#include "trace/probes/syscalls/registers.bpf.h"
#include "trace/probes/syscalls/threads.bpf.h"

struct task_struct___signals {
    unsigned ptrace;
    struct {
        int mode;
    } RELOCATED seccomp;
    struct {
        struct {
            unsigned long sig[1];
        } RELOCATED signal;
    } RELOCATED pending;
} RELOCATED;

struct linux_binprm {
    const char *filename, *interp;
} RELOCATED;

enum {
    PF_EXITING = 0x4,
    PF_IO_WORKER = 0x10, /* it has a copy of its parent's registers */
    SIGSYS_BIT = 1 << 30,
    COUNT_LANES = 8,
};

DEFINE_MAP(counts, BPF_MAP_TYPE_HASH, struct syscall_count_key, struct syscall_count,
           SYSCALL_COUNTS_MAX);
DEFINE_MAP(foreign_calls, BPF_MAP_TYPE_ARRAY, __u32, __u64, 1);
/* The programs are detached one by one, which would leave exits with no entry. */
DEFINE_MAP(has_ended, BPF_MAP_TYPE_ARRAY, __u32, __u32, 1);

static __always_inline bool trace_has_ended(void)
{
    __u32 *flag = scratch_of(&has_ended);
    return !flag || *flag;
}

static __always_inline bool is_error(long result)
{
    return result < 0 && result >= -SYSCALL_ERRNO_MAX;
}

static __always_inline struct syscall_record *begin_record(__u32 draft, const struct thread *thread,
                                                           __u32 progress)
{
    struct syscall_record *record = draft_of(draft);
    if (!record)
        return NULL;
    record->request = thread->request;
    record->start_nsec = thread->start_nsec;
    record->address_room = thread->address_room;
    record->pid_levels = thread->pid_levels;
    record->progress = progress;
    record->result = record->is_from_seccomp = record->data_bytes = 0;
    return record;
}

__noinline int copy_early_record(__u32 draft, __u64 task)
{
    struct syscall_record *record = draft_of(draft);
    struct syscall_record *early = bpf_map_lookup_elem(&early_records, &task);
    if (!record || !early)
        return 0;
    __u64 size = early->data_bytes;
    barrier_var(size);
    if (size <= sizeof(record->data) && bpf_probe_read_kernel(record->data, size, early->data) == 0)
        record->data_bytes = size;
    return 0;
}

__noinline int send_record(__u32 draft, __u64 address, __u64 cgroup)
{
    struct task_struct *task = (void *)address;
    struct syscall_record *record = draft_of(draft);
    if (!record)
        return 0;
    describe_task(task, &record->base.task);
    read_pids(BPF_CORE_READ(task, thread_pid), &record->thread);
    __u64 size = record->data_bytes;
    barrier_var(size);
    if (size <= sizeof(record->data))
        send_event(&record->base.head, cgroup, offsetof(struct syscall_record, data) + size);
    return 0;
}

__noinline int report(__u32 draft, __u64 task, __u32 progress, long result, int is_from_seccomp)
{
    struct thread *thread = bpf_map_lookup_elem(&threads, &task);
    struct syscall_record *record = thread ? begin_record(draft, thread, progress) : NULL;
    struct syscall_plan *plan = record ? plan_of(&record->request) : NULL;
    if (!plan)
        return 0;
    record->result = result;
    record->is_from_seccomp = is_from_seccomp;
    bool has_succeeded = progress == CALL_RETURNED && result >= 0 && !is_from_seccomp;
    if (thread->has_early_record && (plan->moment == AT_ENTRY || !is_error(result)))
        copy_early_record(draft, task);
    else if (plan->moment == AT_EXIT || !has_succeeded)
        take_arguments(draft, task);
    if (plan->returns_descriptor && has_succeeded)
        take_descriptor(draft, SYSCALL_RESULT_SLOT, task, result);
    return send_record(draft, task, thread->cgroup);
}

static __always_inline void count_call(const struct thread *thread, bool has_failed, bool is_denied)
{
    __u64 nsec = thread->start_nsec ? bpf_ktime_get_ns() - thread->start_nsec : 0;
    struct syscall_count_key key = {thread->cgroup, thread->request.number, thread->request.abi,
                                    thread->pid_levels, bpf_get_smp_processor_id() % COUNT_LANES};
    struct syscall_count none = {0}, *count = find_or_add(&counts, &key, &none);
    if (!count)
        return;
    __sync_fetch_and_add(&count->calls, 1);
    __sync_fetch_and_add(&count->total_nsec, nsec);
    if (has_failed)
        __sync_fetch_and_add(&count->errors, 1);
    if (is_denied)
        __sync_fetch_and_add(&count->denials, 1);
}

static __always_inline bool reports_calls_with_no_result(void)
{
    return !settings.only_counts && settings.outcomes == OUTCOMES_ALL;
}

SEC("raw_tp/sched_process_exit")
int on_thread_end(void *context)
{
    __u64 task = bpf_get_current_task();
    struct thread *thread = bpf_map_lookup_elem(&threads, &task);
    if (!thread)
        return 0;
    if (thread->phase == PHASE_IN_CALL && reports_calls_with_no_result())
        report(DRAFT_OF_THREAD_END, task, CALL_NEVER_RETURNED, 0, false);
    forget_thread(task, thread);
    return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    __u64 task = context->args[0];
    struct thread *parent = bpf_map_lookup_elem(&threads, &task);
    if (parent)
        add_thread(context->args[1], PHASE_NEWBORN,
                   settings.follows_forks ? parent->pid_levels : 0);
    return 0;
}

static __always_inline void take_program_path(struct syscall_record *early, const char *path)
{
    struct syscall_piece *piece = next_piece(early);
    long size = piece ? bpf_probe_read_kernel_str(piece + 1, SYSCALL_STRING_MAX, path) : 0;
    if (size > 0)
        keep_piece(early, piece, 0, early->request.arguments[0], size);
}

static __always_inline void take_new_arguments(struct syscall_record *early, __u32 slot)
{
    struct mm_struct *memory = BPF_CORE_READ(current_task(), mm);
    __u64 start = BPF_CORE_READ(memory, arg_start), size = BPF_CORE_READ(memory, arg_end) - start;
    struct syscall_piece *piece = next_piece(early);
    size = AT_MOST(size, SYSCALL_STRING_MAX);
    barrier_var(size);
    if (piece && size <= SYSCALL_STRING_MAX &&
        bpf_probe_read_user(piece + 1, size, (void *)start) == 0)
        keep_piece(early, piece, slot, NEW_ARGUMENTS_ADDRESS, size);
}

/* After a fork, the pages with an exec's strings are often not mapped yet at its entry. */
SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
    __u64 task = bpf_get_current_task();
    struct linux_binprm *program = (void *)context->args[2];
    struct syscall_record *early = bpf_map_lookup_elem(&early_records, &task);
    struct syscall_plan *plan = early ? plan_of(&early->request) : NULL;
    if (!plan)
        return 0;
    const char *path = BPF_CORE_READ(program, filename);
    bool has_directory = plan->arguments[0].capture != TAKE_PATH;
    if (!has_directory)
        take_program_path(early, path);
    /* For a script, the kernel has changed the arguments. */
    if (path == BPF_CORE_READ(program, interp))
        take_new_arguments(early, has_directory ? 2 : 1);
    return 0;
}

/* A ptracer is the only other thing that can skip a call before its entry is traced. */
static __always_inline bool only_seccomp_can_skip_calls(struct task_struct___signals *task)
{
    return bpf_core_field_exists(task->seccomp) && BPF_CORE_READ(task, seccomp.mode) &&
           !BPF_CORE_READ(task, ptrace);
}

/* Fills in the request of a call whose entry was not seen. Returns whether it is to be reported. */
__noinline int adopt_call(__u64 address, __u64 registers)
{
    struct task_struct *task = (void *)address;
    struct thread *thread = bpf_map_lookup_elem(&threads, &address);
    if (!thread || trace_has_ended())
        return false;
    struct placement owner = place_task(task);
    read_request(task, (void *)registers, &thread->request);
    thread->cgroup = owner.key;
    thread->start_nsec = thread->address_room = 0;
    return owner.is_wanted && thread->request.number >= 0 && is_selected(thread);
}

SEC("raw_tp/sys_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
    __u64 task = bpf_get_current_task();
    struct thread *thread = bpf_map_lookup_elem(&threads, &task);
    if (!thread)
        return 0;
    long result = context->args[1];
    enum phase phase = thread->phase;
    thread->phase = PHASE_BETWEEN_CALLS;
    if (phase == PHASE_IN_OTHER_CALL || (phase == PHASE_NEWBORN && result == 0))
        return 0;
    bool is_from_seccomp = false, is_trapped = false;
    if (phase != PHASE_IN_CALL) {
        struct task_struct___signals *signals = (void *)task;
        if (!adopt_call(task, context->args[0]))
            return 0;
        is_from_seccomp = (phase == PHASE_BETWEEN_CALLS || phase == PHASE_NEWBORN) &&
                          only_seccomp_can_skip_calls(signals);
        /* Then the register holds no result, but what it held before the call. */
        is_trapped =
            is_from_seccomp && (BPF_CORE_READ(signals, pending.signal.sig[0]) & SIGSYS_BIT);
    }
    bool has_failed = is_error(result) || is_trapped;
    if (settings.outcomes != (has_failed ? OUTCOMES_SUCCESSFUL : OUTCOMES_FAILED)) {
        if (settings.only_counts)
            count_call(thread, has_failed, has_failed && is_from_seccomp);
        else
            report(DRAFT_OF_EXIT, task, is_trapped ? CALL_NEVER_RETURNED : CALL_RETURNED, result,
                   is_from_seccomp);
    }
    forget_early_record(task, thread);
    return 0;
}

__noinline int begin_call(__u64 task, __u64 registers, __u64 cgroup)
{
    struct thread *thread = bpf_map_lookup_elem(&threads, &task);
    if (!thread || trace_has_ended())
        return 0;
    thread->phase = PHASE_IN_OTHER_CALL;
    if (!thread->pid_levels)
        return 0;
    read_request((void *)task, (void *)registers, &thread->request);
    struct syscall_plan *plan = plan_of(&thread->request);
    if (!plan || !plan->is_selected) {
        __u64 *foreign = scratch_of(&foreign_calls);
        if (foreign && thread->request.abi != ABI_NATIVE)
            __sync_fetch_and_add(foreign, 1);
        return 0;
    }
    thread->cgroup = cgroup;
    thread->address_room = read_address_room(plan, &thread->request);
    if (plan->moment != AT_EXIT) {
        struct syscall_record *early = begin_record(DRAFT_OF_ENTRY, thread, CALL_UNFINISHED);
        take_arguments(DRAFT_OF_ENTRY, task);
        thread->has_early_record =
            early && bpf_map_update_elem(&early_records, &task, early, BPF_ANY) == 0;
    }
    thread->start_nsec = bpf_ktime_get_ns();
    thread->phase = PHASE_IN_CALL;
    return 0;
}

/* From Linux 5.11 the task has a type, so plain loads lead to its cgroup. */
static __always_inline struct placement place_current_task(void)
{
    if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf))
        return place_typed_task(bpf_get_current_task_btf());
    return place_task(current_task());
}

/* Attached last, so that no entry is seen without its exit. */
SEC("raw_tp/sys_enter")
int on_entry(struct bpf_raw_tracepoint_args *context)
{
    struct placement owner = place_current_task();
    __u64 task = bpf_get_current_task();
    struct thread *thread = bpf_map_lookup_elem(&threads, &task);
    if (!owner.is_wanted) {
        /* Or else, if it is wanted again by the exit, that would look like a denial. */
        if (thread)
            forget_thread(task, thread);
        return 0;
    }
    if (!thread)
        add_thread(task, PHASE_UNKNOWN, 0);
    begin_call(task, context->args[0], owner.key);
    return 0;
}

/* The iterator's place in the map is taken only if the thread has made no call since attaching. */
__noinline int meet_thread(__u64 address, __u64 cgroup, int is_asleep)
{
    struct task_struct *task = (void *)address;
    struct thread thread = {.cgroup = cgroup, .pid_levels = pid_levels_of(address)};
    void *registers = registers_of(task);
    if (!registers)
        return 0;
    read_request(task, registers, &thread.request);
    if (thread.request.number < 0)
        thread.phase = PHASE_BETWEEN_CALLS;
    else if (is_asleep && !has_result(registers) && is_selected(&thread))
        thread.phase = PHASE_IN_OLD_CALL;
    if (bpf_map_update_elem(&threads, &address, &thread, BPF_NOEXIST) < 0) {
        if (!bpf_map_lookup_elem(&threads, &address))
            count_lost();
    } else if (BPF_CORE_READ(task, flags) & PF_EXITING) {
        /* on_thread_end() may have run already, and the address will be another task's. */
        bpf_map_delete_elem(&threads, &address);
    } else if (thread.phase == PHASE_IN_OLD_CALL && reports_calls_with_no_result() &&
               begin_record(DRAFT_OF_ITERATOR, &thread, CALL_BLOCKED)) {
        take_arguments(DRAFT_OF_ITERATOR, address);
        send_record(DRAFT_OF_ITERATOR, address, cgroup);
    }
    return 0;
}

SEC("iter/task")
int list_blocked(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || !task->mm || (task->flags & (PF_KTHREAD | PF_IO_WORKER)))
        return 0;
    __u64 address = address_of(task);
    struct placement owner = place_task((void *)address);
    if (owner.is_wanted)
        meet_thread(address, owner.key, task_state(task) != TASK_RUNNING);
    return 0;
}

SEC("iter/task")
int list_unfinished(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    __u32 *flag = scratch_of(&has_ended);
    if (!task || !flag)
        return 0;
    *flag = true;
    __u64 address = address_of(task);
    struct thread *thread = bpf_map_lookup_elem(&threads, &address);
    if (!thread || !reports_calls_with_no_result())
        return 0;
    /* An old call may have returned just before its thread was put in the map. */
    if (thread->phase == PHASE_IN_CALL ||
        (thread->phase == PHASE_IN_OLD_CALL && task_state(task) != TASK_RUNNING))
        report(DRAFT_OF_ITERATOR, address, CALL_UNFINISHED, 0, false);
    return 0;
}
