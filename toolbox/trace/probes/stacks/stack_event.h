/* What stacks.bpf.c reports, for profile and offcputime. */
#pragma once

#include "bpf/records.h"

enum {
    STACK_DEPTH_MAX = 127, /* the default of kernel.perf_event_max_stack */
    STACKS_MAX = 65536,
};

struct stack_settings {
    __u64 shortest_nsec, longest_nsec; /* of the sleeps to count */
    __u32 state_mask;                  /* of the same; 0 for all */
    __u16 skips_kernel, skips_user;
    __u64 sample_hertz; /* 0 to time sleeps instead */
};

/* Tells one program from the next in a process, and from another process with the same PID. */
struct image_id {
    __u64 host_pid;
    __u64 start_code, start_stack;
};

/* Sent once for each stack; the map `weights` has its total under `id`. Leaves come first. */
struct stack_event {
    struct task_event base;
    struct image_id image;
    __u64 id;
    __u32 kernel_depth, user_depth;
    __u64 kernel[STACK_DEPTH_MAX];
    __u64 user[STACK_DEPTH_MAX];
};

/* In the map `sleeps`, by thread. */
struct sleep {
    __u64 since_nsec;
    __u64 stack;
};
