/* Each stall by a CPU quota, once for each container that it held. It takes no settings. */
#pragma once

#include "bpf/records.h"

/* Sent when the stall ends. The task is the one that was running when it began, if one was. */
struct stall_record {
    struct task_event base;
    __u64 limiting_cgroup;
    __u64 start_nsec;
    __u64 length_nsec;
    __u64 cpu;
};

#ifndef __bpf__
#include "trace/probe.h"

struct stall_event {
    struct trace_event base; /* its time is the stall's start */
    unsigned cpu;
    uint64_t length_usec;
    const char *limited_by; /* a cgroup's path; NULL if unknown */
    bool is_inferred;
};

extern const struct probe throttle_probe;
#endif
