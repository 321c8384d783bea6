/* What the system-call probe shares with its BPF programs. Both compilers read this file. */
#pragma once

#include "bpf/path_record.h"
#include "bpf/records.h"

enum {
    SYSCALL_ARGUMENTS = 6,
    SYSCALL_RESULT_SLOT = SYSCALL_ARGUMENTS,
    SYSCALL_NUMBERS = 1024,
    /* The plans that follow those of the native calls. */
    PLAN_OF_OTHER_NUMBERS = SYSCALL_NUMBERS,
    PLAN_OF_OTHER_ABIS,
    SYSCALL_PLANS,

    SYSCALL_PIDS_MAX = 16,
    SYSCALL_COUNTS_MAX = 65536,
    SYSCALL_STRING_MAX = 4096,
    SYSCALL_DATA_BYTES = 16384, /* no piece starts after this */
    SYSCALL_WORDS_MAX = 32,     /* of argv, and of the descriptors of poll() */
    SYSCALL_VECTORS_MAX = 8,
    SYSCALL_ADDRESS_BYTES = 128,
    SYSCALL_ERRNO_MAX = 4095,
};

enum syscall_abi {
    ABI_NATIVE,
    ABI_32_BIT, /* a 32-bit program, or int 0x80 in any program */
    ABI_X32,
};

enum syscall_outcomes {
    OUTCOMES_ALL,
    OUTCOMES_FAILED,
    OUTCOMES_SUCCESSFUL,
};

struct syscall_filter {
    __u32 outcomes;
    __u32 only_counts;
    __u32 shows_descriptors;
    __u32 string_bytes; /* at most SYSCALL_STRING_MAX */
    __u32 own_pid;
    __u32 follows_forks; /* of the processes in `pids` */
    __u32 pid_count;     /* 0 for all */
    __u32 pids[SYSCALL_PIDS_MAX];
};

/* What to copy for an argument. A length or a count is in the argument that follows it. */
enum syscall_capture {
    TAKE_NOTHING,
    TAKE_DESCRIPTOR,
    TAKE_PATH,
    TAKE_BYTES,
    TAKE_STRUCT,
    TAKE_ADDRESS,
    TAKE_POLLS,
    TAKE_WORDS,
    TAKE_VECTORS,
    TAKE_MESSAGE,
};

enum syscall_moment {
    AT_EXIT,                /* by then the kernel has faulted the pages in */
    AT_ENTRY,               /* the call closes a descriptor */
    AT_ENTRY_IF_SUCCESSFUL, /* an exec replaces the memory */
};

struct argument_plan {
    __u8 capture;
    __u8 is_output; /* so there is nothing to copy unless the call succeeds */
    __u16 size;     /* for TAKE_STRUCT */
};

struct syscall_plan {
    __u8 is_selected;
    __u8 moment;
    __u8 returns_descriptor;
    __u8 room_slot; /* the argument that points to the room for an address; 0 for none */
    struct argument_plan arguments[SYSCALL_ARGUMENTS];
};

struct syscall_request {
    __u64 arguments[SYSCALL_ARGUMENTS];
    __s32 number;
    __u32 abi;
};

enum syscall_progress {
    CALL_RETURNED,
    CALL_BLOCKED,        /* when the trace began */
    CALL_UNFINISHED,     /* when the trace ended */
    CALL_NEVER_RETURNED, /* its thread ended, or seccomp raised SIGSYS */
};

/* Followed by its bytes, which are padded to a multiple of 8. */
struct syscall_piece {
    __u64 address; /* in the process; 0 for the path_record of a descriptor */
    __u32 length;
    __u32 slot;
};

/* The address of a piece that has the arguments of a new program, each with its NUL. */
#define NEW_ARGUMENTS_ADDRESS (~0ULL)

#define SYSCALL_PIECE_BYTES(length) (sizeof(struct syscall_piece) + (((length) + 7) & ~7ULL))

/* Only as much of `data` is sent as is used. */
struct syscall_record {
    struct task_event base;
    struct traced_pids thread;
    struct syscall_request request;
    __s64 result;
    __u64 start_nsec; /* 0 if the entry was not seen */
    __u32 address_room;
    __u8 progress;
    __u8 is_from_seccomp;
    __u8 pid_levels; /* a bit for each PID namespace in which the filter's PIDs chose it */
    __u8 unused;
    __u64 data_bytes;
    char data[SYSCALL_DATA_BYTES + SYSCALL_PIECE_BYTES(sizeof(struct path_record))];
};

struct syscall_count_key {
    __u64 cgroup;
    __s32 number;
    __u8 abi;
    __u8 pid_levels;
    __u16 lane; /* spreads the CPUs over several cache lines */
};

struct syscall_count {
    __u64 calls, errors, denials, total_nsec;
};
