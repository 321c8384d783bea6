/* Docker's order, where the container follows the applet: `cgdbg top api`, `cgdbg cp api:/f .`. */
#pragma once

#include "cli/applet.h"

/* A zeroed one is empty. */
struct target_operand {
    char *spec;         /* if it had to be cut out of an operand */
    struct error doubt; /* why a word in the container's place was not taken for one */
};

/*
 * Moves a container from call->operands to call->target_spec, but only where the word can mean
 * nothing else. Then checks that no operand is left over.
 */
int target_operand_take(struct invocation *call, struct target_operand *taken);
void target_operand_free(struct target_operand *taken);

/* The first of the words after an applet that is a container's name, or NULL. */
const char *target_operand_find_misplaced(char *const *words, uint64_t timeout_usec);
