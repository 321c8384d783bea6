#pragma once

#include <stdint.h>

/*
 * Raises the soft limit on open files to the hard one, which takes no capability, and returns it.
 * The usual soft limit of 1024 is there only for select(), which cgdbg does not use.
 */
uint64_t file_limit_raise(void);
