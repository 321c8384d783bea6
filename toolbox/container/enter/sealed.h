/* Files in memory that nobody can change. These return a descriptor or a negative errno. */
#pragma once

#include "base/error.h"

int sealed_bytes(const void *bytes, size_t length);

/*
 * A copy of the running program, for fexecve(). A container that can open /proc/PID/exe of a
 * process run from the installed file can overwrite that file later.
 */
int sealed_copy_of_self(struct error *err);
