/* The totals that neighbors.bpf.c keeps. */
#pragma once

#include "bpf/records.h"

enum {
    BLAMED_PAIRS_MAX = 65536,
    DISK_USERS_MAX = 10240,
};

/* The value is in nanoseconds. A cause in ROLE_CPU is a quota, and KEY_NONE is unknown. */
struct blame_key {
    __u64 waiter;
    __u64 cause;
};

struct disk_use_key {
    __u64 cgroup;
    __u64 disk;
};

struct disk_use {
    __u64 requests;
    __u64 bytes;
    __u64 nsec;
};
