/* One command of a pipeline, made ready: expanded, checked, and with its files open. */
#pragma once

#include "shell/builtins.h"
#include "shell/parser.h"

enum task_kind {
    TASK_NOTHING,
    TASK_ASSIGNMENTS,
    TASK_BUILTIN,
    TASK_APPLET,
    TASK_FILTER,
    TASK_TOOL,
};

struct open_redirect {
    int fd;
    int source_fd; /* one of the standard three, or our own */
};

/* A zeroed one is closed. */
struct task {
    enum task_kind kind;
    const struct stage *stage; /* NULL for one that was made from fields */
    const struct builtin *builtin;
    bool follows_pipe;
    struct field_list fields;
    struct string_list words; /* items[count] is NULL */
    struct {
        VEC_OF(struct open_redirect);
    } redirects;
};

int task_prepare(struct shell *shell, const struct stage *stage, bool follows_pipe,
                 struct task *task, struct error *err);
int task_prepare_fields(const struct shell *shell, const struct field *fields, size_t count,
                        struct task *task, struct error *err);
/* Apart from the rest, so that a mistake anywhere in a pipeline creates no file. */
int task_open_redirects(struct shell *shell, struct task *task, struct error *err);
void task_close(struct task *task);

/* Whether it changes the shell, and so cannot be forked. Any other must be. */
bool task_runs_in_shell(const struct task *task);
/* Redirects this process's descriptors, runs it and returns its status. */
int task_run(struct shell *shell, const struct task *task);
