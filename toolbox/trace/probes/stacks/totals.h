/* The weights of a profile, by stack. For profile.c. */
#pragma once

#include "trace/probes/stacks/profile.h"

/* In the order in which the records were sent. `user` is NULL if the record has no user side. */
void totals_add(struct stack_profile *profile, const struct stack_record *record,
                const struct stack *user);
/* Adds what the kernel still holds, and fills the profile with named stacks. */
int totals_finish(struct stack_profile *profile, struct error *err);
