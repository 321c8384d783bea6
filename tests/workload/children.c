/* Process trees of a known shape. */
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

/* Returns once the child has run its commands or has died, which a test may well intend. */
static void start_child(int argc, char **argv)
{
    int done[2];
    char byte = 0;

    workload_check(pipe(done), "pipe");
    if (workload_fork() == 0) {
        close(done[0]);
        workload_run(argc, argv, ",");
        /* End of file would not do: the child's own children hold the pipe open too. */
        workload_check(write(done[1], &byte, 1), "write");
        close(done[1]);
        workload_idle();
    }
    close(done[1]);
    workload_check(read(done[0], &byte, 1), "read");
    close(done[0]);
}

static void run_fork(int argc, char **argv)
{
    for (long left = workload_number(argc, argv, 1, WORKLOAD_REQUIRED); left > 0; left--)
        start_child(argc - 2, argv + 2);
}
WORKLOAD_COMMAND(run_fork, "fork", "N [COMMAND [, COMMAND]...]",
                 "children that run these, then idle");

static void run_zombies(int argc, char **argv)
{
    for (long left = workload_number(argc, argv, 1, WORKLOAD_REQUIRED); left > 0; left--) {
        siginfo_t info;
        pid_t child = workload_fork();

        if (child == 0)
            _exit(0);
        workload_check(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT), "waitid");
    }
}
WORKLOAD_COMMAND(run_zombies, "zombies", "N", "children that exit and are never reaped");

static void run_comm(int argc, char **argv)
{
    workload_check(prctl(PR_SET_NAME, workload_word(argc, argv, 1)), "prctl");
}
WORKLOAD_COMMAND(run_comm, "comm", "NAME", "set the process's name");
