/* Steady CPU load. */
#include <stddef.h>

#include "workload.h"

static _Noreturn void *spin_forever(void *unused)
{
    (void)unused;
    for (volatile unsigned long turns = 0;;)
        turns++;
}

static void run_spin(int argc, char **argv)
{
    for (long left = workload_number(argc, argv, 1, 1); left > 0; left--)
        workload_thread(spin_forever, NULL);
}
WORKLOAD_COMMAND(run_spin, "spin", "[THREADS]", "burn CPU in new threads");

static void run_spin_procs(int argc, char **argv)
{
    for (long left = workload_number(argc, argv, 1, 1); left > 0; left--)
        if (workload_fork() == 0)
            spin_forever(NULL);
}
WORKLOAD_COMMAND(run_spin_procs, "spin-procs", "[N]", "burn CPU in single-threaded children");
