/* busybox's file and text tools as commands of the shell. They run in the view (view/view.h). */
#pragma once

#include "shell/state.h"

bool is_tool(const char *name);
/* Sorted. */
void tool_list_names(struct string_list *names);
/* Fails if busybox is missing, or if the tool is only for changing files and the shell may not. */
int tool_check(const struct shell *shell, const char *name, struct error *err);

enum tool_input {
    TOOL_INPUT_INHERITED,
    TOOL_INPUT_GIVEN, /* by a pipe or a redirection */
    TOOL_INPUT_ONLY,  /* the same, and it sees no files: it stands in for a filter of the host's */
};

/* In a child of the shell. Returns the status, having printed any error. */
int tool_run(const struct shell *shell, char *const *words, enum tool_input input);
