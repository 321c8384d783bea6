#include "kernel/syscall_names.h"

#include <asm/unistd.h>
#include <string.h>

#include "base/macros.h"

static const char *const names[] = {
#include "syscall_names.inc"
};

const char *syscall_name(uint64_t number)
{
    return number < ARRAY_LENGTH(names) ? names[number] : NULL;
}

/* Each entry is a small type and a value, so one of 32-bit words reads here as a huge type. */
bool syscall_abi_is_foreign(const void *auxv, size_t length)
{
    unsigned long entry[2];
    for (size_t at = 0; at + sizeof(entry) <= length; at += sizeof(entry)) {
        memcpy(entry, (const char *)auxv + at, sizeof(entry));
        if (entry[0] > UINT16_MAX)
            return true;
    }
    return false;
}
