/* Sets of signals, and the exit statuses that shells give. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>

#define SIGNAL_SET(...) signal_set_of((const int[]){__VA_ARGS__, 0})

static inline sigset_t signal_set_of(const int *numbers)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++)
        sigaddset(&set, *numbers);
    return set;
}

static inline bool signal_asks_to_end(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

static inline int status_of_signal(int number)
{
    return 128 + number;
}

static inline int status_of_wait(int wait_status)
{
    return WIFSIGNALED(wait_status) ? status_of_signal(WTERMSIG(wait_status))
                                    : WEXITSTATUS(wait_status);
}

enum {
    STATUS_NOT_RUNNABLE = 126,
    STATUS_NOT_FOUND = 127,
};
