/* System calls by number, as the build's kernel headers name them for this CPU's native ABI. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NULL for a number that it does not know. */
const char *syscall_name(uint64_t number);
/* Whether /proc/PID/auxv is that of a 32-bit program, whose calls have other numbers. */
bool syscall_abi_is_foreign(const void *auxv, size_t length);
