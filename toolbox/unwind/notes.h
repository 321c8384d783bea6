/* What a user must know about the stacks that are shown, with each sentence said once. */
#pragma once

#include "unwind/unwinder.h"

enum {
    NOTES_MAX = 20
};

/* A zeroed one is empty. */
struct unwind_notes {
    struct string_list lines; /* each names the first process that it is true of */
    struct intern_pool sentences;
};

/* Adds the result's problems. The container's name may be NULL. */
void unwind_notes_add(struct unwind_notes *notes, const struct unwind_result *result, pid_t pid,
                      const char *container);
/* A sentence may be NULL or empty. */
void unwind_note(struct unwind_notes *notes, const char *sentence, pid_t pid,
                 const char *container);
void unwind_notes_free(struct unwind_notes *notes);
