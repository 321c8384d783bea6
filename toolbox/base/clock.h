/* Clocks in microseconds, and waiting that Ctrl-C can end. */
#pragma once

#include <poll.h>

#include "base/units.h"

#define NO_DEADLINE UINT64_MAX

uint64_t monotonic_usec(void);
uint64_t realtime_usec(void);
/* Counts through suspend, as the start times in /proc do. */
uint64_t boottime_usec(void);

/*
 * From here on SIGINT, SIGTERM and SIGHUP end the waits below instead of the process, so that an
 * applet can print what it has. A second one kills it, in case that printing is what is stuck.
 */
void interrupts_catch(void);
/* The signal that was caught, or 0. */
int interrupted(void);

/*
 * poll() until a moment on the monotonic clock; count may be 0. Returns the number of ready
 * descriptors, 0 at the deadline, or -EINTR once interrupted(). Other signals do not end it.
 */
int poll_until(struct pollfd *fds, size_t count, uint64_t deadline_usec);
