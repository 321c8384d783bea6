/* System calls by number, as the build's C library knows them for this CPU's native ABI. */
#pragma once

#include <stdint.h>

/* NULL for a number that it does not know. */
const char *syscall_name(uint64_t number);
