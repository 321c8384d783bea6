/* Each OOM kill. It takes no settings. */
#pragma once

#include "bpf/records.h"

/* The task is the victim. */
struct oom_record {
    struct task_event base;
    struct traced_task trigger; /* whose allocation failed */
    __u64 trigger_cgroup;
    __u64 limiting_cgroup; /* KEY_NONE if the host ran out */
    __u64 limit_pages;
    __u64 is_inferred;
};

#ifndef __bpf__
#include "trace/probe.h"

struct oom_event {
    struct trace_event base;    /* the victim */
    struct trace_event trigger; /* whose allocation failed */
    bool is_hosts;              /* the host's memory ran out, and no limit was reached */
    const char *limited_by;     /* a cgroup's path; NULL if unknown */
    bool is_own_limit;          /* that is the top cgroup of the victim's container */
    uint64_t limit_bytes;
    bool is_inferred;
};

extern const struct probe oom_probe;
#endif
