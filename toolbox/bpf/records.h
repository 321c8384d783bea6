/* What every BPF program shares with user space. Both compilers read this file. */
#pragma once

#include <linux/types.h>

/* What a cgroup is asked for. On v1 each answer comes from another hierarchy. */
enum cgroup_role {
    ROLE_TASKS,
    ROLE_CPU,
    ROLE_IO,
    ROLE_MEMORY,
    ROLE_COUNT,
};

#define ROLE(role) (1U << (role))

/* A key names a cgroup in one role. No cgroup has the id 0, which leaves room for these. */
#define CGROUP_KEY(id, role) ((__u64)(id)*ROLE_COUNT + (role))
#define KEY_ROLE(key) ((enum cgroup_role)((key) % ROLE_COUNT))
enum {
    KEY_NONE,
    KEY_PROCESS_TREE, /* a target that has no cgroup of its own */
    KEY_IDLE,
};

/* Where a task's cgroup is found: the v2 hierarchy, or a v1 one. */
enum cgroup_source {
    SOURCE_UNIFIED,
    SOURCE_PIDS,
    SOURCE_FREEZER,
    SOURCE_CPU,
    SOURCE_CPUACCT,
    SOURCE_MEMORY,
    SOURCE_IO,
    SOURCE_CPUSET,
    SOURCE_DEVICES,
    SOURCE_PERF_EVENT,
    SOURCE_SYSTEMD,
};

/* Fixed before loading, so the verifier drops the branches that do not apply. */
struct scope_settings {
    __u32 probe; /* its place in the session */
    __u32 roles;
    __u32 has_target;
    __u32 sources[ROLE_COUNT];
    __u32 tree_root;     /* the host PID whose descendants are KEY_PROCESS_TREE, or 0 */
    __u32 pid_namespace; /* the one that host PIDs are in, or 0 for the kernel's first */
    __u32 request_is_second_argument; /* of block_rq_issue, before Linux 5.11 */
};

enum {
    CGROUPS_TRACKED_MAX = 16384,
    CGROUP_LEVELS_NAMED = 16,
    CGROUP_NAME_SIZE = 256,
    THREADS_TRACKED_MAX = 131072,
    PID_LEVELS_SENT = 4,
    TASK_COMM_SIZE = 16,
};

enum cgroup_standing {
    CGROUP_PASSES,
    CGROUP_IS_MUTED,
    CGROUP_IS_NEWCOMER, /* it passes while there is room, since it may yet be the target's */
};

enum record_kind {
    RECORD_EVENT,
    RECORD_CGROUP,       /* seen for the first time */
    RECORD_FRESH_CGROUP, /* just made or moved into, so perhaps a container that is starting */
};

struct record_head {
    __u32 kind;
    __u32 probe;     /* that sent it */
    __u64 time_nsec; /* on the monotonic clock */
    __u64 cgroup;    /* a key */
};

/* Precedes the cgroup's first event, so its path is known even if it is gone by then. */
struct cgroup_record {
    struct record_head head;
    __u64 levels; /* below the root; deeper ones are left out */
    __u64 ids[CGROUP_LEVELS_NAMED + 1];
    char names[CGROUP_LEVELS_NAMED + 1][CGROUP_NAME_SIZE];
};

/* A process's number in each PID namespace from the host's inwards, and then zeros. */
struct traced_pids {
    __u32 at[PID_LEVELS_SENT];
};

struct traced_task {
    struct traced_pids pids;
    __u32 host_uid;
    __u32 host_tid;
    char comm[TASK_COMM_SIZE];
};

/* How the record of each event tracer begins. */
struct task_event {
    struct record_head head;
    struct traced_task task;
};

/* Bucket 0 holds 0 and 1, and bucket n from 2^n to 2^(n+1) - 1. */
enum {
    HISTOGRAM_BUCKETS = 32,
    HISTOGRAMS_MAX = 10240,
};

struct histogram_key {
    __u64 cgroup;
    __u32 disk; /* the kernel's dev_t, or 0 */
    __u32 is_held;
};

struct histogram {
    __u64 total_nsec;
    __u64 buckets[HISTOGRAM_BUCKETS];
};
