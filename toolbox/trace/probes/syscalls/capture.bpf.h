/* Copies what a call's arguments point to. The functions are global, so each is verified once. */
#pragma once

#include "bpf/paths.h"
#include "bpf/scope.h"
#include "trace/probes/syscalls/record.h"
#include "unwind/task_registers.bpf.h"

const volatile struct syscall_filter settings SEC(".rodata.settings");

/* Each program has its own record, since one can be preempted by a task that runs another. */
enum draft {
    DRAFT_OF_ENTRY,
    DRAFT_OF_EXIT,
    DRAFT_OF_THREAD_END,
    DRAFT_OF_ITERATOR,
    DRAFT_COUNT,
};

DEFINE_MAP(drafts, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct syscall_record, DRAFT_COUNT);
DEFINE_MAP(plans, BPF_MAP_TYPE_ARRAY, __u32, struct syscall_plan, SYSCALL_PLANS);

struct user_vector {
    __u64 base, length;
};

struct user_message {
    __u64 name;
    __u32 name_length, padding;
    __u64 vectors, vector_count, control, control_length, flags;
};

#define AT_MOST(value, limit) ((__u64)(value) < (limit) ? (__u64)(value) : (limit))

static __always_inline struct syscall_record *draft_of(__u32 draft)
{
    return bpf_map_lookup_elem(&drafts, &draft);
}

static __always_inline struct syscall_plan *plan_of(const struct syscall_request *request)
{
    __u32 index = request->abi != ABI_NATIVE
                      ? PLAN_OF_OTHER_ABIS
                      : AT_MOST((__u32)request->number, PLAN_OF_OTHER_NUMBERS);
    return bpf_map_lookup_elem(&plans, &index);
}

static __always_inline struct syscall_piece *next_piece(struct syscall_record *record)
{
    if (!record)
        return NULL;
    __u64 used = record->data_bytes;
    barrier_var(used);
    if (used > SYSCALL_DATA_BYTES)
        return NULL;
    /* Keeps the compiler from adding before it compares. */
    barrier_var(used);
    return (void *)record->data + used;
}

static __always_inline void keep_piece(struct syscall_record *record, struct syscall_piece *piece,
                                       __u32 slot, __u64 address, __u32 length)
{
    *piece = (struct syscall_piece){address, length, slot};
    record->data_bytes += SYSCALL_PIECE_BYTES(length);
}

/* A text is copied with its NUL, which replaces the last byte of one that is too long. */
__noinline int take_memory(__u32 draft, __u32 slot, __u64 address, __u64 length, int is_text)
{
    struct syscall_record *record = draft_of(draft);
    struct syscall_piece *piece = next_piece(record);
    barrier_var(length);
    if (!piece || !address || length > SYSCALL_STRING_MAX + 2)
        return 0;
    long result = is_text ? bpf_probe_read_user_str(piece + 1, length, (void *)address)
                          : bpf_probe_read_user(piece + 1, length, (void *)address);
    if (result >= 0)
        keep_piece(record, piece, slot, address, is_text ? result : length);
    return 0;
}

__noinline int take_descriptor(__u32 draft, __u32 slot, __u64 task, int fd)
{
    struct syscall_record *record = draft_of(draft);
    struct syscall_piece *piece = next_piece(record);
    if (!piece)
        return 0;
    __u64 switches = switch_count_of(current_task());
    __u64 size = find_path(task, fd);
    size = size ? copy_found_path(piece + 1, size) : 0;
    /* All programs on a CPU share the room for a path, so a preempted walk may hold another's. */
    if (size && switches == switch_count_of(current_task()))
        keep_piece(record, piece, slot, 0, size);
    return 0;
}

/* One piece for each pointer too, since the array may end just before a page that is not there. */
__noinline int take_word(__u32 draft, __u32 slot, __u64 address)
{
    __u64 word = 0;
    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    take_memory(draft, slot, address, sizeof(word), false);
    take_memory(draft, slot, word, settings.string_bytes + 2, true);
    return word != 0;
}

/* Returns how many of its bytes were transferred. */
__noinline int take_vector(__u32 draft, __u32 slot, __u64 address, __u32 transferred)
{
    struct user_vector vector = {0};
    bpf_probe_read_user(&vector, sizeof(vector), (void *)address);
    __u64 length = AT_MOST(vector.length, transferred);
    take_memory(draft, slot, address, sizeof(vector), false);
    take_memory(draft, slot, vector.base, AT_MOST(length, settings.string_bytes), false);
    return length;
}

__noinline int take_vectors(__u32 draft, __u32 slot, __u64 address, __u64 count, __u32 transferred)
{
#pragma unroll
    for (int i = 0; i < SYSCALL_VECTORS_MAX; i++) {
        if (i >= count)
            break;
        transferred -=
            take_vector(draft, slot, address + i * sizeof(struct user_vector), transferred);
    }
    return 0;
}

__noinline int take_message(__u32 draft, __u32 slot, __u64 address, __u32 transferred, __u32 room)
{
    struct user_message message;
    if (bpf_probe_read_user(&message, sizeof(message), (void *)address) < 0)
        return 0;
    take_memory(draft, slot, address, sizeof(message), false);
    take_memory(draft, slot, message.name, AT_MOST(message.name_length, room), false);
    return take_vectors(draft, slot, message.vectors, message.vector_count, transferred);
}

__noinline int take_words(__u32 draft, __u32 slot, __u64 address)
{
#pragma unroll
    for (int i = 0; i <= SYSCALL_WORDS_MAX; i++)
        if (!take_word(draft, slot, address + i * sizeof(__u64)))
            break;
    return 0;
}

/* `next` is the argument after this one. */
__noinline int take_argument(__u32 draft, __u64 slot, __u64 task, __u64 value, __u64 next)
{
    struct syscall_record *record = draft_of(draft);
    struct syscall_plan *plan = record ? plan_of(&record->request) : NULL;
    barrier_var(slot);
    if (!plan || slot >= SYSCALL_ARGUMENTS)
        return 0;
    struct argument_plan how = plan->arguments[slot];
    if (how.capture == TAKE_DESCRIPTOR)
        return take_descriptor(draft, slot, task, value);
    /* An iterator would read the memory of cgdbg. */
    if (draft == DRAFT_OF_ITERATOR || draft == DRAFT_OF_THREAD_END)
        return 0;
    bool has_succeeded =
        record->progress == CALL_RETURNED && record->result >= 0 && !record->is_from_seccomp;
    if (how.is_output && !has_succeeded)
        return 0;
    __u32 transferred = how.is_output ? record->result : ~0U >> 1;
    __u32 room = how.is_output ? record->address_room : SYSCALL_ADDRESS_BYTES;
    __u32 address_length = next;
    switch (how.capture) {
    case TAKE_PATH:
        return take_memory(draft, slot, value, SYSCALL_STRING_MAX + 2, true);
    case TAKE_BYTES:
        next = AT_MOST(next, transferred);
        return take_memory(draft, slot, value, AT_MOST(next, settings.string_bytes), false);
    case TAKE_STRUCT:
        return take_memory(draft, slot, value, how.size, false);
    case TAKE_ADDRESS:
        if (how.is_output)
            bpf_probe_read_user(&address_length, sizeof(address_length), (void *)next);
        return take_memory(draft, slot, value, AT_MOST(address_length, room), false);
    case TAKE_POLLS:
        return take_memory(draft, slot, value, AT_MOST((__u32)next, SYSCALL_WORDS_MAX) * 8, false);
    case TAKE_WORDS:
        return take_words(draft, slot, value);
    case TAKE_VECTORS:
        return take_vectors(draft, slot, value, next, transferred);
    case TAKE_MESSAGE:
        return take_message(draft, slot, value, transferred, room);
    default:
        return 0;
    }
}

__noinline int take_arguments(__u32 draft, __u64 task)
{
    struct syscall_record *record = draft_of(draft);
    struct syscall_plan *plan = record ? plan_of(&record->request) : NULL;
    if (!plan)
        return 0;
    const __u64 *values = record->request.arguments;
#pragma unroll
    for (int slot = 0; slot < SYSCALL_ARGUMENTS; slot++)
        if (plan->arguments[slot].capture != TAKE_NOTHING)
            take_argument(draft, slot, task, values[slot], values[(slot + 1) % SYSCALL_ARGUMENTS]);
    return 0;
}

/* The kernel replaces this with the address's whole length, also if less of it fitted. */
static __always_inline __u32 read_address_room(const struct syscall_plan *plan,
                                               const struct syscall_request *request)
{
    __u64 slot = plan->room_slot;
    barrier_var(slot);
    if (slot == 0 || slot >= SYSCALL_ARGUMENTS)
        return 0;
    __u64 address = request->arguments[slot];
    if (plan->arguments[slot].capture == TAKE_MESSAGE)
        address += offsetof(struct user_message, name_length);
    __u32 room = 0;
    bpf_probe_read_user(&room, sizeof(room), (void *)address);
    return AT_MOST(room, SYSCALL_ADDRESS_BYTES);
}
