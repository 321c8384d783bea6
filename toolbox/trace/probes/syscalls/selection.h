/* Which calls to trace, in the words of strace's -e. */
#pragma once

#include "base/error.h"
#include "trace/probes/syscalls/record.h"

struct syscall_selection {
    bool has[SYSCALL_NUMBERS];
    bool has_others; /* greater numbers, and 32-bit calls */
};

/*
 * Takes "[trace=][!]ITEM,...". An item is a name, a number, %CLASS, /REGEX, all or none. After a ?
 * it need not match any call. A mistake is STATUS_USAGE.
 */
int syscall_selection_parse(const char *text, struct syscall_selection *selection,
                            struct error *err);
