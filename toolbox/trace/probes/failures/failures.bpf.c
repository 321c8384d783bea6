/*
 * Counts failed calls in groups, and sends only a few samples of each. After a sample it sends the
 * thread's next calls, which show whether the program went another way or complained.
 */
#include <asm-generic/errno.h>

#include "trace/probes/failures/pieces.bpf.h"
#include "trace/probes/syscalls/registers.bpf.h"

#define SAMPLE_GAP_NSEC 200000000ULL
#define OUTPUT_WAIT_NSEC 300000000ULL
#define HASH_PRIME 0x100000001b3ULL

enum {
    THREAD_SLOTS = 1024,
    HASHED_BYTES = 192,
    NAMES_PER_DIRECTORY = 32,
    GROUPS_PER_CALL = 512,
    SAMPLES_PER_GROUP = 8,
    CALLS_FOLLOWED = 24,
    OUTPUTS_FOLLOWED = 32,
    CLOSE_CALLS = 3, /* a logger may first ask for the PID or the time */

    FIRST_RESTART_ERROR = 512,
    LAST_RESTART_ERROR = 516,
    LOCAL_ADDRESS_FAMILY = 1,
    SET_LOCK = 6,
    SET_OPEN_FILE_LOCK = 37,
    FILE_TYPE_BITS = 0170000,
    SOCKET_FILE_TYPE = 0140000,
    CHARACTER_FILE_TYPE = 0020000,
    NULL_DEVICE = 1 << 20 | 3,
    OPEN_EXCLUSIVE = 0200,
    OPEN_INTENT_BITS = 0103, /* O_ACCMODE and O_CREAT */
};

/*
 * Every call on the host passes here, so a thread's slot is found without a hash map. Two threads
 * that share one only lose a detail.
 */
struct thread_slot {
    __u32 returned_tid; /* until its next entry. seccomp makes an exit that has no entry. */
    __u32 followed_tid;
    __u32 calls_left;
    __u32 distance; /* from the sample, in calls */
    __u32 family;
    char rest_of_cache_line[44];
};

DEFINE_MAP(slots, BPF_MAP_TYPE_ARRAY, __u32, struct thread_slot, THREAD_SLOTS);
DEFINE_MAP(groups, BPF_MAP_TYPE_HASH, struct failure_key, struct failure_count, FAILURE_GROUPS_MAX);
DEFINE_MAP(totals, BPF_MAP_TYPE_ARRAY, __u32, struct failure_totals, 1);

static __always_inline struct thread_slot *slot_of(__u32 tid)
{
    __u32 index = tid % THREAD_SLOTS;
    return bpf_map_lookup_elem(&slots, &index);
}

static __always_inline const volatile struct failure_plan *plan_of(__u64 number)
{
    number &= SYSCALL_NUMBERS - 1;
    barrier_var(number);
    return &settings.plans[number];
}

static __always_inline bool is_write(__u32 family)
{
    return family == FAMILY_WRITE || family == FAMILY_WRITE_VECTORS;
}

static __always_inline bool is_lock(const struct draft *draft)
{
    __u32 command = draft->record.request.arguments[1];
    return draft->plan.family == FAMILY_FLOCK ||
           (draft->plan.family == FAMILY_FCNTL &&
            (command == SET_LOCK || command == SET_OPEN_FILE_LOCK));
}

static __always_inline bool creates_lock_file(const struct draft *draft)
{
    return draft->plan.family == FAMILY_CREATE ||
           (draft->plan.flags_slot &&
            (argument_of(draft, draft->plan.flags_slot) & OPEN_EXCLUSIVE));
}

static __always_inline bool is_routine(const struct draft *draft, __u32 error)
{
    if (error == EAGAIN)
        return !draft->plan.eagain_is_limit && !is_lock(draft);
    if (error == EEXIST)
        return draft->plan.family != FAMILY_OPEN && draft->plan.family != FAMILY_CREATE;
    return error == EINTR || error == ENOTTY || error == ECHILD || error == ESPIPE ||
           error == ECONNRESET || error == EINPROGRESS || error == ENODATA || error == ETIME ||
           (error == ETIMEDOUT && draft->plan.object == OBJECT_NONE) ||
           (error >= FIRST_RESTART_ERROR && error <= LAST_RESTART_ERROR);
}

/* The rest of the ring is kept for failures that are rarely harmless. */
static __always_inline bool ring_is_half_full(void)
{
    return 2 * bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
           bpf_ringbuf_query(&records, BPF_RB_RING_SIZE);
}

/* The test for a slash has no branch, so the verifier has one path for each length. */
__noinline int hash_name(__u64 start)
{
    struct draft *draft = scratch_of(&drafts);
    if (!draft)
        return 0;
    __u64 hash = start, directory = start;
#pragma nounroll
    for (int i = 0; i < HASHED_BYTES; i++) {
        __u64 byte = (__u8)draft->name[i];
        if (!byte)
            break;
        hash = (hash ^ byte) * HASH_PRIME;
        __u64 below_zero_if_slash = (byte ^ '/') - 1;
        barrier_var(below_zero_if_slash);
        directory ^= (directory ^ hash) & ((__s64)below_zero_if_slash >> 63);
    }
    draft->hash = hash;
    draft->directory_hash = directory;
    return 0;
}

/* Returns false for an address that is another probe's business. */
static __always_inline bool hash_address(struct draft *draft, void *address)
{
    __u16 head[2] = {0};
    bpf_probe_read_user(head, sizeof(head), address);
    if (head[0] != LOCAL_ADDRESS_FAMILY) {
        draft->hash = head[0] << 16 | head[1];
        return draft->plan.family == FAMILY_BIND;
    }
    /* An abstract name starts with a NUL. */
    bpf_probe_read_user_str(draft->name, HASHED_BYTES, address + sizeof(*head) + !(__u8)head[1]);
    hash_name(1);
    return true;
}

static __always_inline void hash_descriptor(struct draft *draft, int fd)
{
    struct file *file = file_of_descriptor(current_task(), fd);
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    if ((BPF_CORE_READ(inode, i_mode) & FILE_TYPE_BITS) != SOCKET_FILE_TYPE)
        draft->inode = draft->hash = draft->directory_hash = (__u64)inode;
    if (!is_lock(draft))
        return;
    __u64 range[2] = {argument_of(draft, 1), 0};
    if (draft->plan.family == FAMILY_FCNTL)
        bpf_probe_read_user(range, sizeof(range), (void *)argument_of(draft, 2));
    draft->hash += ((__u16)range[0] + (range[1] << 16)) * HASH_PRIME;
}

__noinline int hash_object(void)
{
    struct draft *draft = scratch_of(&drafts);
    if (!draft)
        return false;
    __u64 value = argument_of(draft, draft->plan.slot);
    draft->inode = draft->hash = draft->directory_hash = draft->name[0] = 0;
    if (draft->plan.object == OBJECT_ADDRESS)
        return hash_address(draft, (void *)value);
    if (draft->plan.object == OBJECT_DESCRIPTOR) {
        hash_descriptor(draft, value);
    } else if (draft->plan.object != OBJECT_NONE) {
        __u64 flags = draft->plan.flags_slot ? argument_of(draft, draft->plan.flags_slot) : 0;
        bpf_probe_read_user_str(draft->name, HASHED_BYTES, (void *)value);
        hash_name(1 + ((flags & OPEN_INTENT_BITS) << 8));
    } else if (draft->plan.family == FAMILY_SOCKET) {
        draft->hash = (__u32)value + ((__u64)(__u32)argument_of(draft, 1) << 32);
    }
    return true;
}

/* Leaves the key of the narrowest group that there is room for in the record. */
__noinline int choose_group(void)
{
    struct draft *draft = scratch_of(&drafts);
    if (!draft)
        return 0;
    struct failure_key *key = &draft->record.key;
    key->level = LEVEL_OBJECT;
    key->hash = draft->hash;
    if (bpf_map_lookup_elem(&groups, key))
        return 0;
    struct failure_count none = {0};
    key->level = LEVEL_CALL;
    key->hash = 0;
    struct failure_count *call = find_or_add(&groups, key, &none);
    if (!call || call->members >= GROUPS_PER_CALL)
        return 0;
    key->level = LEVEL_DIRECTORY;
    key->hash = draft->directory_hash;
    struct failure_count *directory = find_or_add(&groups, key, &none);
    if (!directory || directory->members >= NAMES_PER_DIRECTORY)
        return 0;
    call->members++;
    directory->members++;
    key->level = LEVEL_OBJECT;
    key->hash = draft->hash;
    return 0;
}

/* Returns whether it sent a sample. */
__noinline int count_failure(__u64 cgroup, __u32 error, int was_skipped)
{
    struct draft *draft = scratch_of(&drafts);
    struct failure_totals *all = scratch_of(&totals);
    if (!draft || !all || !hash_object())
        return false;
    draft->record.key = (struct failure_key){
        .cgroup = cgroup, .number = draft->record.request.number, .error = error};
    choose_group();
    struct failure_count none = {0}, *group = find_or_add(&groups, &draft->record.key, &none);
    if (!group)
        return false;
    __u64 now = bpf_ktime_get_ns();
    __sync_fetch_and_add(&group->failures, 1);
    group->last_nsec = now;
    if (!group->first_nsec)
        group->first_nsec = now;
    if (group->samples >= SAMPLES_PER_GROUP || now - group->sampled_nsec < SAMPLE_GAP_NSEC ||
        (error == ENOENT && ring_is_half_full()))
        return false;
    clear_pieces(draft);
    take_caller(was_skipped);
    take_object();
    if (!send_draft(cgroup))
        return false;
    group->samples++;
    group->sampled_nsec = all->sampled_nsec = now;
    all->outputs_left = OUTPUTS_FOLLOWED;
    return true;
}

/* A lock that is sometimes won is only contended. */
__noinline int count_lock_won(__u64 cgroup)
{
    struct draft *draft = scratch_of(&drafts);
    if (!draft || !hash_object())
        return 0;
    struct failure_key key = {.cgroup = cgroup,
                              .hash = draft->hash,
                              .number = draft->record.request.number,
                              .error = is_lock(draft) ? EAGAIN : EEXIST};
    struct failure_count *group = bpf_map_lookup_elem(&groups, &key);
    if (group)
        __sync_fetch_and_add(&group->successes, 1);
    return 0;
}

__noinline int is_null_device(int fd)
{
    struct file *file = file_of_descriptor(current_task(), fd);
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    struct inode___caller *device = (void *)inode;
    return (BPF_CORE_READ(inode, i_mode) & FILE_TYPE_BITS) == CHARACTER_FILE_TYPE &&
           BPF_CORE_READ(device, i_rdev) == NULL_DEVICE;
}

__noinline int send_sequel(__u64 cgroup)
{
    struct draft *draft = scratch_of(&drafts);
    /* Without its last exec, a search of PATH would look like a failure. */
    if (!draft || (draft->plan.family != FAMILY_EXEC && ring_is_half_full()))
        return 0;
    draft->record.key = (struct failure_key){0};
    clear_pieces(draft);
    if (is_write(draft->plan.family)) {
        draft->record.is_discarded = is_null_device(argument_of(draft, 0));
        take_written_text();
    } else if (draft->plan.object != OBJECT_DESCRIPTOR) {
        take_object();
    }
    return send_draft(cgroup);
}

__noinline int read_call(__u64 registers)
{
    struct draft *draft = scratch_of(&drafts);
    if (!draft)
        return false;
    struct syscall_request *request = &draft->record.request;
    read_request(current_task(), (void *)registers, request);
    const volatile struct failure_plan *plan = plan_of(request->number);
    draft->plan = (struct failure_plan){plan->family,      plan->object,     plan->slot,
                                        plan->second_slot, plan->flags_slot, plan->eagain_is_limit};
    return (__u32)request->number < SYSCALL_NUMBERS;
}

/* Another thread or the parent may be the one that reports the failure. */
static __always_inline bool output_is_awaited(const struct failure_totals *all)
{
    return all->outputs_left > 0 && bpf_ktime_get_ns() - all->sampled_nsec < OUTPUT_WAIT_NSEC;
}

__noinline int after_success(__u64 registers, int is_followed, int is_close)
{
    struct draft *draft = scratch_of(&drafts);
    struct failure_totals *all = scratch_of(&totals);
    if (!draft || !all || !read_call(registers) || draft->record.request.abi != ABI_NATIVE)
        return 0;
    __u32 fd = draft->record.request.arguments[0];
    bool is_output = is_write(draft->plan.family) && (fd == 1 || fd == 2);
    bool is_won = is_lock(draft) || creates_lock_file(draft);
    if (!is_followed && !is_output && !is_won)
        return 0;
    struct placement owner = place_task(current_task());
    if (!owner.is_wanted)
        return 0;
    draft->record.is_close = is_close;
    if (is_won)
        count_lock_won(owner.key);
    if (is_output && !is_followed)
        all->outputs_left--;
    return is_followed || is_output ? send_sequel(owner.key) : 0;
}

__noinline int after_failure(__u64 registers, __u32 error, int was_skipped)
{
    struct draft *draft = scratch_of(&drafts);
    if (!draft || !read_call(registers) || is_routine(draft, error))
        return false;
    struct placement owner = place_task(current_task());
    if (!owner.is_wanted)
        return false;
    if (draft->record.request.abi == ABI_NATIVE)
        return count_failure(owner.key, error, was_skipped);
    /* User space counts it against its container, under a number that no native call has. */
    draft->record.request.number = SYSCALL_NUMBERS;
    draft->plan = (struct failure_plan){0};
    count_failure(owner.key, ENOSYS, false);
    return false;
}

/* Attached first and detached last, so that only seccomp leaves an exit without its entry. */
SEC("raw_tp/sys_enter")
int on_entry(struct bpf_raw_tracepoint_args *context)
{
    struct thread_slot *slot = slot_of(bpf_get_current_pid_tgid());
    if (slot) {
        slot->returned_tid = 0;
        slot->family = plan_of(context->args[1])->family;
    }
    return 0;
}

SEC("raw_tp/sys_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
    __u32 tid = bpf_get_current_pid_tgid();
    struct thread_slot *slot = slot_of(tid);
    struct failure_totals *all = scratch_of(&totals);
    if (!slot || !all)
        return 0;
    bool was_skipped = slot->returned_tid == tid;
    bool is_followed = slot->followed_tid == tid && slot->calls_left > 0;
    __u32 family = slot->family;
    long result = context->args[1];
    slot->returned_tid = tid;
    if (result < 0 && result >= -SYSCALL_ERRNO_MAX) {
        slot->distance = CLOSE_CALLS;
        if (after_failure(context->args[0], -result, was_skipped)) {
            slot->distance = 0;
            slot->followed_tid = tid;
            slot->calls_left = CALLS_FOLLOWED;
        }
        return 0;
    }
    bool is_close = is_followed && slot->distance++ < CLOSE_CALLS;
    if (is_followed)
        slot->calls_left = family == FAMILY_SLEEP ? 0 : slot->calls_left - 1;
    if (family == FAMILY_OTHER || family == FAMILY_SLEEP)
        return 0;
    if (is_followed || family == FAMILY_FLOCK || family == FAMILY_FCNTL || family == FAMILY_OPEN ||
        family == FAMILY_CREATE || (is_write(family) && output_is_awaited(all)))
        after_success(context->args[0], is_followed, is_close);
    return 0;
}
