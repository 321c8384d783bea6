/* A call in strace's words. The text is printable ASCII, whatever the process passed. */
#pragma once

#include "trace/probes/syscalls/syscalls.h"

/* "openat". A call that is not native, or that the build's headers lack, is "syscall_0x1c4". */
struct short_text syscall_label(int number, enum syscall_abi abi);
/* "32-bit" or "x32"; NULL for the native one. */
const char *syscall_abi_name(enum syscall_abi abi);
/* "ENOENT", or "ERESTARTSYS" for a call that a signal interrupted. */
struct short_text syscall_error_name(int error);

/* Adds one argument, from 0 to 5. Returns false if the call has none there. */
bool syscall_format_argument(struct buffer *text, const struct syscall_event *event, size_t slot);
/* What follows "= ", such as "3</etc/hosts>" or "-1 EPERM (Operation not permitted)". */
void syscall_format_result(struct buffer *text, const struct syscall_event *event);
/* Whether the error is one that only the kernel sees: it restarts the call, or returns EINTR. */
bool syscall_was_interrupted(const struct syscall_event *event);
