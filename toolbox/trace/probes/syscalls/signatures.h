/* What each system call takes and returns, and strace's classes for it. */
#pragma once

#include "trace/probes/syscalls/argument_types.h"

enum {
    CLASS_FILE = 1 << 0,
    CLASS_DESC = 1 << 1,
    CLASS_NET = 1 << 2,
    CLASS_PROCESS = 1 << 3,
    CLASS_SIGNAL = 1 << 4,
    CLASS_MEMORY = 1 << 5,
    CLASS_IPC = 1 << 6,
    CLASS_CREDS = 1 << 7,
    CLASS_CLOCK = 1 << 8,
    CLASS_PURE = 1 << 9,
    CLASS_STAT = 1 << 10,
    CLASS_LSTAT = 1 << 11,
    CLASS_FSTAT = 1 << 12,
    CLASS_STATFS = 1 << 13,
    CLASS_FSTATFS = 1 << 14,
    CLASS_USTAT = 1 << 15,

    /* These are no classes. */
    RETURNS_FD = 1 << 16,
    RETURNS_ADDRESS = 1 << 17,
    RETURNS_MODE = 1 << 18,
    CALL_CLOSES = 1 << 19,
};

struct syscall_signature {
    unsigned classes;
    size_t count;
    const struct argument_type *arguments[SYSCALL_ARGUMENTS];
};

/* NULL for a call that is not native, or that has no line in the table. */
const struct syscall_signature *syscall_signature_of(int number, enum syscall_abi abi);
