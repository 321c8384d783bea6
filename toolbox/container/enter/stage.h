/*
 * The child that carries out a plan. Its privileges, in order:
 *
 *   1. As cgdbg: if the container will see the program, it starts again from a sealed copy of
 *      cgdbg, so that /proc/PID/exe leads to nothing writable and its memory holds no secret.
 *   2. Not dumpable from here on: it joins the cgroups and then the namespaces.
 *   3. For the container's own program, it takes the container's root, ids and capabilities.
 *   4. It closes every descriptor but 0-2 and the report pipe.
 *   5. Only then does it fork into the PID namespace, where the new process becomes the program.
 */
#pragma once

#include "container/enter/plan.h"

/* argv[0] of the sealed copy. */
#define ENTRY_STAGE_NAME "cgdbg:enter"

enum entry_event {
    ENTRY_FORKED,      /* `pid` is the program, and a child of whoever started the stage */
    ENTRY_FAILED,      /* `error` says why */
    ENTRY_EXEC_FAILED, /* error.code is execve()'s */
};

/* Sent on the plan's report_fd, which reads as closed once the program has started. */
struct entry_report {
    enum entry_event event;
    pid_t pid;
    struct error error;
};

/* Called in a new child, whose descriptors 0-2 are what the program is to get. */
_Noreturn void entry_stage_begin(struct entry_plan *plan, char *const *words);

/* main() of the sealed copy. */
_Noreturn void entry_stage_resume(char **argv);
