/* Fills in and sends a record. The functions are global, so each is verified once. */
#pragma once

#include "bpf/paths.h"
#include "trace/probes/failures/caller.bpf.h"

const volatile struct failure_settings settings SEC(".rodata.settings");

struct draft {
    struct failure_record record;
    struct failure_plan plan;
    __u64 inode; /* the address of the descriptor's, if the object is one */
    __u64 hash, directory_hash;
    char name[FAILURE_PIECE_BYTES];
};

SCRATCH_MAP(drafts, struct draft);

enum {
    DATA_START_MAX = FAILURE_PIECES * FAILURE_PIECE_BYTES
};

static __always_inline __u64 argument_of(const struct draft *draft, __u64 slot)
{
    barrier_var(slot);
    if (slot >= SYSCALL_ARGUMENTS)
        return 0;
    barrier_var(slot);
    return draft->record.request.arguments[slot];
}

static __always_inline void *room_for_piece(struct draft *draft)
{
    if (!draft)
        return NULL;
    __u64 used = draft->record.data_bytes;
    barrier_var(used);
    if (used > DATA_START_MAX)
        return NULL;
    barrier_var(used);
    return draft->record.data + used;
}

_Static_assert(FAILURE_PIECES <= 8, "keep_piece() masks the index");

static __always_inline void keep_piece(struct draft *draft, __u64 piece, long length)
{
    barrier_var(piece);
    if (length <= 0 || piece >= FAILURE_PIECES)
        return;
    /* Linux 5.10 forgets the bounds of a value that clang has spilled, but sees this mask. */
    barrier_var(piece);
    draft->record.lengths[piece & 7] = length;
    draft->record.data_bytes += length;
}

__noinline int take_bytes(__u64 piece, __u64 address, __u64 length)
{
    struct draft *draft = scratch_of(&drafts);
    void *room = room_for_piece(draft);
    length = length < FAILURE_PIECE_BYTES ? length : FAILURE_PIECE_BYTES;
    barrier_var(length);
    if (room && length <= FAILURE_PIECE_BYTES &&
        bpf_probe_read_user(room, length, (void *)address) == 0)
        keep_piece(draft, piece, length);
    return 0;
}

__noinline int take_descriptor(__u64 piece, int fd)
{
    struct draft *draft = scratch_of(&drafts);
    void *room = room_for_piece(draft);
    const struct path_record *found = found_path();
    __u64 size = find_path(bpf_get_current_task(), fd);
    barrier_var(size);
    if (room && found && size <= FAILURE_PIECE_BYTES &&
        bpf_probe_read_kernel(room, size, found) == 0)
        keep_piece(draft, piece, size);
    return 0;
}

/* A name that is not absolute is followed by the directory that it starts from. */
__noinline int take_path(__u64 piece, __u64 slot)
{
    struct draft *draft = scratch_of(&drafts);
    char *room = room_for_piece(draft);
    if (!room)
        return 0;
    long size =
        bpf_probe_read_user_str(room, FAILURE_PIECE_BYTES, (void *)argument_of(draft, slot));
    keep_piece(draft, piece, size);
    if (size <= 0 || *room != '/')
        take_descriptor(piece + 1, draft->plan.object == OBJECT_PATH_AT
                                       ? argument_of(draft, slot - 1)
                                       : AT_FDCWD);
    return 0;
}

__noinline int take_object(void)
{
    struct draft *draft = scratch_of(&drafts);
    if (!draft)
        return 0;
    __u64 slot = draft->plan.slot, value = argument_of(draft, slot);
    if (draft->plan.object == OBJECT_DESCRIPTOR)
        return take_descriptor(PIECE_DIRECTORY, value);
    if (draft->plan.object == OBJECT_ADDRESS) {
        take_bytes(PIECE_NAME, value, (__u32)argument_of(draft, slot + 1));
        return take_descriptor(PIECE_DIRECTORY, AT_FDCWD);
    }
    if (draft->plan.object != OBJECT_NONE)
        take_path(PIECE_NAME, slot);
    if (draft->plan.second_slot)
        take_path(PIECE_SECOND_NAME, draft->plan.second_slot);
    return 0;
}

/* Of a long text, its two ends: a stack trace has its message at one of them. */
__noinline int take_written_text(void)
{
    struct draft *draft = scratch_of(&drafts);
    if (!draft)
        return 0;
    __u64 address = argument_of(draft, 1), length = argument_of(draft, 2);
    if (draft->plan.family == FAMILY_WRITE_VECTORS) {
        __u64 first[2] = {0}, second[2] = {0};
        bpf_probe_read_user(first, sizeof(first), (void *)address);
        if (length > 1)
            bpf_probe_read_user(second, sizeof(second), (void *)address + sizeof(first));
        take_bytes(PIECE_NAME, first[0], first[1]);
        return take_bytes(PIECE_SECOND_NAME, second[0], second[1]);
    }
    take_bytes(PIECE_NAME, address, length);
    if (length <= FAILURE_PIECE_BYTES)
        return 0;
    __u64 rest = length - FAILURE_PIECE_BYTES;
    rest = rest < FAILURE_PIECE_BYTES ? rest : FAILURE_PIECE_BYTES;
    return take_bytes(PIECE_SECOND_NAME, address + length - rest, rest);
}

__noinline int take_caller(int was_skipped)
{
    struct draft *draft = scratch_of(&drafts);
    if (!draft)
        return 0;
    read_caller((void *)draft->record.data, (void *)draft->inode, was_skipped);
    keep_piece(draft, PIECE_CALLER, sizeof(struct failure_caller));
    return 0;
}

static __always_inline void clear_pieces(struct draft *draft)
{
    __builtin_memset(draft->record.lengths, 0, sizeof(draft->record.lengths));
    draft->record.data_bytes = 0;
}

__noinline int send_draft(__u64 cgroup)
{
    struct draft *draft = scratch_of(&drafts);
    if (!draft)
        return false;
    describe_task(current_task(), &draft->record.base.task);
    __u64 size = draft->record.data_bytes;
    barrier_var(size);
    return size <= sizeof(draft->record.data) &&
           send_event(&draft->record.base.head, cgroup,
                      offsetof(struct failure_record, data) + size);
}
