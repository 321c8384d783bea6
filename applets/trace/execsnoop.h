#pragma once

#include "bpf/records.h"

enum {
    EXEC_PATH_SIZE = 512,
    EXEC_ARGS_SIZE = 8192,
    FAILED_EXEC_ARGS_MAX = 32,
    FAILED_EXEC_ARG_SIZE = EXEC_ARGS_SIZE / FAILED_EXEC_ARGS_MAX,
};

/* Only as much of `args` is sent as is used. */
struct exec_event {
    struct task_event base;
    struct traced_pids parent;
    __s32 result;
    __u16 is_cut;
    __u16 is_script; /* then the arguments are the interpreter's */
    char path[EXEC_PATH_SIZE];
    char args[EXEC_ARGS_SIZE]; /* each ends with a NUL */
};
