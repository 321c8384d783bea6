#pragma once

#include "bpf/records.h"

enum {
    OPEN_PATH_SIZE = 4096
};

struct open_settings {
    __u32 only_failures;
};

/* Only as much of `path` is sent as is used, and none if it could not be read. */
struct open_event {
    struct task_event base;
    __s32 result;
    __u32 flags;
    char path[OPEN_PATH_SIZE];
};
