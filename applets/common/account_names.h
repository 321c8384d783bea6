#pragma once

#include "collect/accounts.h"

/* accounts_load(), with a line on stderr if a file that is there could not be used. */
void accounts_load_or_warn(const struct target *target, struct accounts *accounts);
/* That line alone, for accounts that were loaded some other way. */
void accounts_warn_if_unusable(const struct accounts *accounts);
