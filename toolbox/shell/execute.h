/*
 * Running what was parsed. Each command is a fresh child in the shell's own process group, so the
 * terminal's Ctrl-C reaches it directly and the shell only has to survive that.
 */
#pragma once

#include "shell/parser.h"
#include "shell/state.h"

/* These leave the status in the shell. */
void shell_run_script(struct shell *shell, const struct script *script);
/* One command whose words are expanded already, but for their globs. */
void shell_run_fields(struct shell *shell, const struct field *fields, size_t count);
