#include "kernel/syscall_names.h"

#include <sys/syscall.h>

#include "base/macros.h"

static const char *const names[] = {
#include "syscall_names.inc"
};

const char *syscall_name(uint64_t number)
{
    return number < ARRAY_LENGTH(names) ? names[number] : NULL;
}
