/* A file's path as BPF finds it in the kernel. Both compilers read this file. */
#pragma once

#include <linux/types.h>

enum {
    PATH_STEPS_MAX = 48, /* names and mounts */
    PATH_NAME_SIZE = 256,
    PATH_NAMES_BYTES = 4096,
};

enum path_kind {
    PATH_CUT,     /* it is longer or deeper than the limits */
    PATH_IN_ROOT, /* from the root of the process */
    PATH_OUTSIDE, /* it is not beneath that root */
    PATH_SPECIAL, /* it has none, as a socket or a pipe; it may have one name */
};

/* Only as much of `names` is sent as is used. */
struct path_record {
    __u64 inode;
    __u32 magic; /* of its filesystem */
    __u8 kind, is_deleted;
    __u16 length;
    char names[PATH_NAMES_BYTES + PATH_NAME_SIZE]; /* the last first, each with its NUL */
};

#define PATH_RECORD_HEAD_BYTES __builtin_offsetof(struct path_record, names)
