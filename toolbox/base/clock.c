#include "base/clock.h"

#include <signal.h>
#include <time.h>

#include "base/error.h"
#include "base/worker.h"

static const int interrupt_signals[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t caught_signal;

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * USEC_PER_SEC + (uint64_t)now.tv_nsec / NSEC_PER_USEC;
}

uint64_t monotonic_usec(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t realtime_usec(void)
{
    return read_clock(CLOCK_REALTIME);
}

uint64_t boottime_usec(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

static void remember_signal(int number)
{
    /* timeout(1) signals the process and then its group: a repeat that quick is one interrupt. */
    static uint64_t first_usec;
    if (!caught_signal) {
        caught_signal = number;
        first_usec = monotonic_usec();
    } else if (monotonic_usec() - first_usec > 250 * USEC_PER_MSEC) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void interrupts_catch(void)
{
    struct sigaction action = {.sa_handler = remember_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < ARRAY_LENGTH(interrupt_signals); i++) {
        struct sigaction old;
        sigaction(interrupt_signals[i], &action, &old);
        /* nohup's choice stands. */
        if (interrupt_signals[i] == SIGHUP && old.sa_handler == SIG_IGN)
            sigaction(SIGHUP, &old, NULL);
    }
}

int interrupted(void)
{
    return caught_signal;
}

int poll_until(struct pollfd *fds, size_t count, uint64_t deadline_usec)
{
    /* Whatever runs for long waits here, also when it starts no more workers. */
    worker_reap();

    /* Blocked between the check and the sleep, so that a signal there is not slept through. */
    sigset_t blocked;
    sigset_t original;
    sigemptyset(&blocked);
    for (size_t i = 0; i < ARRAY_LENGTH(interrupt_signals); i++)
        sigaddset(&blocked, interrupt_signals[i]);
    sigprocmask(SIG_BLOCK, &blocked, &original);

    int ready = -EINTR;
    while (ready == -EINTR && !caught_signal) {
        uint64_t now = monotonic_usec();
        uint64_t left = deadline_usec > now ? deadline_usec - now : 0;
        struct timespec timeout = {.tv_sec = (time_t)(left / USEC_PER_SEC),
                                   .tv_nsec = (long)(left % USEC_PER_SEC * NSEC_PER_USEC)};
        ready = ppoll(fds, count, deadline_usec == NO_DEADLINE ? NULL : &timeout, &original);
        if (ready < 0)
            ready = negative_errno();
    }
    sigprocmask(SIG_SETMASK, &original, NULL);
    return ready;
}
