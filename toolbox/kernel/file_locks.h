/* The lines of /proc/locks, which are also the "lock:" lines of /proc/PID/fdinfo/FD. */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

struct file_lock {
    bool is_waiting; /* for the nearest lock above it that is not */
    char type[8];    /* FLOCK, POSIX, OFDLCK or LEASE */
    /* Who took it, which for FLOCK may have exited since. 0 for OFDLCK, which has no process. */
    pid_t pid;
    uint64_t inode, start;
};

bool file_lock_parse(const char *line, struct file_lock *lock);

/* In the text of /proc/locks, which it cuts up: the lock that is in a process's way on a file. */
bool file_lock_find_blocker(char *text, pid_t waiter, uint64_t inode, struct file_lock *blocker);
/* Whether the text of an fdinfo file, which it cuts up, has that lock. */
bool file_lock_is_listed(char *fdinfo, const struct file_lock *lock);
