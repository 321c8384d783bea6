/* Each exec, with its arguments. */
#pragma once

#include "bpf/records.h"

enum {
    EXEC_PATH_SIZE = 512,
    EXEC_ARGS_SIZE = 8192,
    FAILED_EXEC_ARGS_MAX = 32,
    FAILED_EXEC_ARG_SIZE = EXEC_ARGS_SIZE / FAILED_EXEC_ARGS_MAX,
};

/* Only as much of `args` is sent as is used. */
struct exec_record {
    struct task_event base;
    struct traced_pids parent;
    __s32 result;
    __u16 is_cut;
    __u16 is_script;
    char path[EXEC_PATH_SIZE];
    char args[EXEC_ARGS_SIZE]; /* each ends with a NUL */
};

#ifndef __bpf__
#include "trace/probe.h"

struct exec_settings {
    bool with_failures;
};

struct exec_event {
    struct trace_event base;
    pid_t ppid;
    int error; /* an errno, or 0 */
    const char *path;
    struct string_list args;
    bool is_cut;    /* the arguments are */
    bool is_script; /* then the arguments are the interpreter's */
};

extern const struct probe exec_probe;
#endif
