#pragma once

#include "bpf/records.h"

/* The task is the victim. */
struct oom_event {
    struct task_event base;
    struct traced_task trigger; /* whose allocation failed */
    __u64 trigger_cgroup;
    __u64 limiting_cgroup; /* KEY_NONE if the host ran out */
    __u64 limit_pages;
    __u64 is_inferred;
};
