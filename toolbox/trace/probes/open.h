/* Each open, creat, openat and openat2. */
#pragma once

#include "bpf/path_record.h"
#include "bpf/records.h"

enum {
    OPEN_PATH_SIZE = 4096
};

struct open_settings {
    __u32 only_failures;
};

/* Only as much of `data` is sent as is used. */
struct open_record {
    struct task_event base;
    __s32 result;
    __u32 flags;
    __u32 path_bytes;      /* with its NUL; 0 if it could not be read */
    __u32 directory_bytes; /* of a path_record after that, if the path starts from a directory */
    __u32 is_relative, unused;
    char data[OPEN_PATH_SIZE + sizeof(struct path_record)];
};

#ifndef __bpf__
#include "trace/probe.h"

struct open_event {
    struct trace_event base;
    const char *path;          /* as the program gave it; NULL if it could not be read */
    const char *absolute_path; /* NULL if the directory that it starts from is not known */
    unsigned flags;
    int fd;    /* -1 if it failed */
    int error; /* an errno, or 0 */
};

extern const struct probe open_probe;
#endif
