/* Each open, creat, openat and openat2. */
#pragma once

#include "bpf/records.h"

enum {
    OPEN_PATH_SIZE = 4096
};

struct open_settings {
    __u32 only_failures;
};

/* Only as much of `path` is sent as is used, and none if it could not be read. */
struct open_record {
    struct task_event base;
    __s32 result;
    __u32 flags;
    char path[OPEN_PATH_SIZE];
};

#ifndef __bpf__
#include "trace/probe.h"

struct open_event {
    struct trace_event base;
    const char *path; /* as the program gave it; NULL if it could not be read */
    unsigned flags;
    int fd;    /* -1 if it failed */
    int error; /* an errno, or 0 */
};

extern const struct probe open_probe;
#endif
