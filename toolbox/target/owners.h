/* From a process to the container that it belongs to. Of nested containers, the innermost owns it.
 */
#pragma once

#include "target/target.h"

/* Takes the process's folder in /proc. NULL if it is in none of these live containers. */
const struct target *owner_of_process(const struct target_list *containers, int pid_fd);
