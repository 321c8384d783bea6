/* Commands that decide when the others run, and when the program ends. */
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

static void run_idle(int argc, char **argv)
{
    if (argc > 1)
        workload_die("%s takes no arguments; join commands with '+'", argv[0]);
}
WORKLOAD_COMMAND(run_idle, "idle", "", "do nothing");

static void run_await(int argc, char **argv)
{
    sigset_t resume;
    int received = 0;

    run_idle(argc, argv);
    sigemptyset(&resume);
    sigaddset(&resume, SIGUSR1);
    workload_ready();
    sigwait(&resume, &received);
}
WORKLOAD_COMMAND(run_await, "await", "", "print \"ready\", and go on after SIGUSR1");

static void run_sleep(int argc, char **argv)
{
    long msec = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    struct timespec span = {.tv_sec = msec / 1000, .tv_nsec = msec % 1000 * 1000000};

    nanosleep(&span, NULL);
}
WORKLOAD_COMMAND(run_sleep, "sleep", "MSEC", "wait before the next command");

static void run_exit(int argc, char **argv)
{
    _exit((int)workload_number(argc, argv, 1, 0));
}
WORKLOAD_COMMAND(run_exit, "exit", "[STATUS]", "exit instead of idling");

static void run_lifetime(int argc, char **argv)
{
    workload_set_lifetime((unsigned)workload_number(argc, argv, 1, WORKLOAD_REQUIRED));
}
WORKLOAD_COMMAND(run_lifetime, "lifetime", "SECONDS", "end after this long, not after 900 s");
