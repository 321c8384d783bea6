/* Output for logs, and ways to die. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static void say_to(int fd, int argc, char **argv)
{
    const char *text = workload_word(argc, argv, 1);
    workload_check(write(fd, text, strlen(text)), "write");
}

static void run_say(int argc, char **argv)
{
    say_to(STDOUT_FILENO, argc, argv);
}
WORKLOAD_COMMAND(run_say, "say", "TEXT", "write it to stdout as it is");

static void run_complain(int argc, char **argv)
{
    say_to(STDERR_FILENO, argc, argv);
}
WORKLOAD_COMMAND(run_complain, "complain", "TEXT", "write it to stderr as it is");

static void run_lines(int argc, char **argv)
{
    long count = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    int width = (int)workload_number(argc, argv, 2, 1);
    long pause_msec = workload_number(argc, argv, 3, 0);
    for (long i = 1; i <= count; i++) {
        printf("line %0*ld\n", width, i);
        if (pause_msec && fflush(stdout) == 0)
            usleep(pause_msec * 1000);
    }
    fflush(stdout);
}
WORKLOAD_COMMAND(run_lines, "lines", "N [DIGITS [MSEC]]", "print \"line 1\" to \"line N\"");

static void run_append(int argc, char **argv)
{
    int flags = O_WRONLY | O_CREAT | O_APPEND;
    int fd = workload_check(open(workload_word(argc, argv, 1), flags, 0644), "open");
    say_to(fd, argc - 1, argv + 1);
    close(fd);
}
WORKLOAD_COMMAND(run_append, "append", "PATH TEXT", "add it to a file");

static void run_unlink(int argc, char **argv)
{
    workload_check(unlink(workload_word(argc, argv, 1)), "unlink");
}
WORKLOAD_COMMAND(run_unlink, "unlink", "PATH", "remove a file");

static void run_second_time(int argc, char **argv)
{
    if (open(workload_word(argc, argv, 1), O_CREAT | O_EXCL | O_WRONLY, 0644) >= 0)
        return;
    puts("second run");
    fflush(stdout);
    workload_ready();
    workload_idle();
}
WORKLOAD_COMMAND(run_second_time, "only-once", "PATH", "make the file, or idle if it is there");

static void run_segfault(int argc, char **argv)
{
    *(volatile char *)workload_number(argc, argv, 1, 8) = 1;
}
WORKLOAD_COMMAND(run_segfault, "segfault", "[ADDRESS]", "write to memory that is not there");

static void run_signal(int argc, char **argv)
{
    workload_check(kill((pid_t)workload_number(argc, argv, 1, WORKLOAD_REQUIRED),
                        (int)workload_number(argc, argv, 2, WORKLOAD_REQUIRED)),
                   "kill");
}
WORKLOAD_COMMAND(run_signal, "signal", "PID NUMBER", "send a signal");

static void run_abort(int argc, char **argv)
{
    (void)argc, (void)argv;
    abort();
}
WORKLOAD_COMMAND(run_abort, "abort", "", "call abort()");
