/* The totals that neighbors.bpf.c keeps. */
#pragma once

#include "bpf/records.h"

enum {
    BLAMED_PAIRS_MAX = 65536,
    BLAMED_PROGRAMS_MAX = 8192,
    QUOTAS_MAX = 4096,
    DISK_USERS_MAX = 10240,
};

/* Where cgdbg's code and stack are. Its workers are forks, and so have the same addresses. */
struct neighbor_settings {
    __u64 own_start_code, own_start_stack;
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

/* For how long a quota was binding: the periods in which it stalled a task. The key is a cgroup. */
struct quota_use {
    __u64 bound_nsec;
    __u64 last_refill_nsec;
};

/* The processes of one name within a cause. For a disk, the waiter is the disk's number. */
struct program_key {
    struct blame_key blame;
    char comm[TASK_COMM_SIZE];
};

struct program_use {
    __u64 amount;   /* nanoseconds of a CPU, or bytes of a disk */
    __u64 host_pid; /* of the latest */
};
