#pragma once

#include "bpf/records.h"

/* Sent when the stall ends. The task is the one that was running when it began, if one was. */
struct stall_event {
    struct task_event base;
    __u64 limiting_cgroup;
    __u64 start_nsec;
    __u64 length_nsec;
    __u64 cpu;
};
