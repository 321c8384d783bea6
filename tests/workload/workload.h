/*
 * The one static program that test containers run:
 *
 *     workload COMMAND [ARGS] [+ COMMAND [ARGS]]...
 *
 * Commands run in order, and each returns once its effect is in place. After the last, the
 * program prints "ready" and idles until it is killed or its lifetime is over.
 */
#pragma once

#include <sys/types.h>

typedef struct WorkloadCommand {
    const char *name;
    const char *arguments;
    const char *summary;
    /* argv[0] is the command's name, and argv[argc] is NULL. */
    void (*run)(int argc, char **argv);
} WorkloadCommand;

/* Registers a command. The linker collects them, so a new file needs no edit elsewhere. */
#define WORKLOAD_COMMAND(function, name, arguments, summary)                                       \
    static const WorkloadCommand function##_command = {name, arguments, summary, function};        \
    static const WorkloadCommand *const function##_entry                                           \
        __attribute__((used, section("workload_commands"))) = &function##_command

/* Runs the commands in argv, which are joined by the word `separator`. Overwrites separators. */
void workload_run(int argc, char **argv, const char *separator);

/* Prints one "ready" line, which the rig waits for. */
void workload_ready(void);

_Noreturn void workload_idle(void);

/* Prints the message and exits with status 1. Use %m for errno. */
_Noreturn void workload_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns `result`, or dies with `what` and errno if it is negative. */
long workload_check(long result, const char *what);

/* Returns argv[index], or dies if there is none. */
const char *workload_word(int argc, char **argv, int index);

/* Returns argv[index] as a number >= 0. Without one: `fallback`, or dies if that is REQUIRED. */
#define WORKLOAD_REQUIRED (-1L)
long workload_number(int argc, char **argv, int index, long fallback);

/* fork() that dies on failure, and gives the child a lifetime too: alarms are not inherited. */
pid_t workload_fork(void);

/* Starts a detached thread, or dies. */
void workload_thread(void *(*run)(void *), void *argument);

/* Ends this process, and each that it forks from now on, after so many seconds. Uses SIGALRM. */
void workload_set_lifetime(unsigned seconds);
