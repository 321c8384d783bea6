/* The commands that belong to the shell. They have an applet's descriptor, for options and help. */
#pragma once

#include "shell/state.h"

#define CLEAR_SCREEN "\033[H\033[2J"

struct builtin_call {
    struct shell *shell;
    struct invocation *call;
    const struct field_list *fields; /* all its words, before their globs were expanded */
};

struct builtin {
    struct applet about;
    bool changes_shell;
    bool takes_no_options; /* every word is an operand */
    int (*run)(const struct builtin_call *self);
};

/* Ends with NULL. */
extern const struct builtin *const builtins[];
extern const struct builtin watch_builtin;
extern const struct builtin set_builtin;

const struct builtin *builtin_find(const char *name);
/* Returns the status, having printed any error. */
int builtin_run(struct shell *shell, const struct builtin *builtin, char *const *words,
                const struct field_list *fields);
