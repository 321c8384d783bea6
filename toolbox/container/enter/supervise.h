/* Running a program by a plan, from a process that stays on the host. */
#pragma once

#include "container/enter/plan.h"

struct program_outcome {
    int exec_error; /* the positive errno if the program could not be run, or 0 */
    int status;     /* as a shell gives it: 128+N after signal N */
};

/* Waits for the program, passing on signals and, if it is inside, its input and output. */
int entry_run(const struct target *target, struct entry_plan *plan, char *const *words,
              struct program_outcome *outcome, struct error *err);
