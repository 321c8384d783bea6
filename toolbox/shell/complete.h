#pragma once

#include "shell/state.h"

/* Makes readline complete from this shell's commands and its target's files. NULL undoes it. */
void completion_attach(const struct shell *shell);
