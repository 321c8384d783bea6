/* What commands share: errors, arguments, processes and threads. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload.h"

static unsigned lifetime_seconds;

void workload_set_lifetime(unsigned seconds)
{
    lifetime_seconds = seconds;
    alarm(seconds);
}

void workload_ready(void)
{
    workload_check(dprintf(STDOUT_FILENO, "ready\n"), "stdout");
}

void workload_idle(void)
{
    for (;;)
        pause();
}

void workload_die(const char *format, ...)
{
    char message[512];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "workload: %s\n", message);
    _exit(1);
}

long workload_check(long result, const char *what)
{
    if (result < 0)
        workload_die("%s: %m", what);
    return result;
}

const char *workload_word(int argc, char **argv, int index)
{
    if (index >= argc)
        workload_die("%s: argument %d is missing", argv[0], index);
    return argv[index];
}

long workload_number(int argc, char **argv, int index, long fallback)
{
    if (index >= argc && fallback != WORKLOAD_REQUIRED)
        return fallback;

    const char *word = workload_word(argc, argv, index);
    char *end = NULL;
    errno = 0;
    long number = strtol(word, &end, 10);
    if (errno != 0 || end == word || *end != '\0' || number < 0)
        workload_die("%s: '%s' is not a number", argv[0], word);
    return number;
}

pid_t workload_fork(void)
{
    pid_t child = (pid_t)workload_check(fork(), "fork");
    if (child == 0)
        alarm(lifetime_seconds);
    return child;
}

void workload_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    errno = pthread_create(&thread, NULL, run, argument);
    if (errno != 0)
        workload_die("pthread_create: %m");
    pthread_detach(thread);
}
