/* What the probe of failed calls shares with its BPF programs. Both compilers read this file. */
#pragma once

#include "trace/probes/syscalls/record.h"

enum {
    FAILURE_GROUPS_MAX = 4096,
    FAILURE_PIECE_BYTES = 512,
    CALLER_GROUPS_MAX = 32,
    CALLER_LIMITS = 16,
};

/* Calls that do the same job, so that a program may try one when another fails. */
enum call_family {
    FAMILY_OTHER,
    FAMILY_OPEN,
    FAMILY_LOOK, /* stat() and access() */
    FAMILY_CREATE,
    FAMILY_REMOVE,
    FAMILY_RENAME,
    FAMILY_EXEC,
    FAMILY_FORK,
    FAMILY_MAP,
    FAMILY_SOCKET,
    FAMILY_BIND,
    FAMILY_CONNECT,
    FAMILY_FLOCK,
    FAMILY_FCNTL,
    FAMILY_WRITE,
    FAMILY_WRITE_VECTORS,
    FAMILY_SLEEP,
};

enum call_object {
    OBJECT_NONE,
    OBJECT_PATH,
    OBJECT_PATH_AT, /* the argument before it is a directory's descriptor */
    OBJECT_DESCRIPTOR,
    OBJECT_ADDRESS,
};

struct failure_plan {
    __u8 family, object;
    __u8 slot;            /* of the object */
    __u8 second_slot;     /* of a second path; 0 for none */
    __u8 flags_slot;      /* of open()'s flags; 0 for none */
    __u8 eagain_is_limit; /* and does not mean "nothing yet" */
};

struct failure_settings {
    struct failure_plan plans[SYSCALL_NUMBERS];
};

/* A group that has too many members takes further ones itself, which bounds a flood of names. */
enum group_level {
    LEVEL_OBJECT,
    LEVEL_DIRECTORY,
    LEVEL_CALL,
};

struct failure_key {
    __u64 cgroup, hash;
    __u16 number, error;
    __u32 level;
};

struct failure_count {
    __u64 failures, successes; /* the second only for locks */
    __u64 first_nsec, last_nsec, sampled_nsec;
    __u32 samples, members;
};

/* Taken at the failure, since the process may be gone a moment later. Ids are the host's. */
struct failure_caller {
    __u64 capabilities;
    __u64 limits[CALLER_LIMITS]; /* the soft ones */
    __u64 mapped_pages, data_pages, locked_pages;
    __u64 inotify_instances_max, inotify_watches_max; /* of its user namespace; 0 if unknown */
    __u64 inode;                                      /* of a descriptor that is the object */
    __u32 device;
    __u32 uid, gid, group_count, groups[CALLER_GROUPS_MAX];
    __u32 mappings;
    __u8 has_seccomp, has_no_new_privs, is_in_user_namespace, is_from_seccomp;
};

/* For a write, the two names are parts of what was written. */
enum failure_piece {
    PIECE_CALLER,
    PIECE_NAME,
    PIECE_DIRECTORY, /* a path_record: where a relative name starts, or the descriptor's file */
    PIECE_SECOND_NAME,
    PIECE_SECOND_DIRECTORY,
    FAILURE_PIECES,
};

/* A failure, or with a zeroed key a call that succeeded soon after one. */
struct failure_record {
    struct task_event base;
    struct failure_key key;
    struct syscall_request request;
    __u16 lengths[FAILURE_PIECES];
    __u8 is_close;     /* its thread has made hardly any call since the failure */
    __u8 is_discarded; /* it was written to /dev/null */
    __u32 data_bytes;
    char data[(FAILURE_PIECES + 1) * FAILURE_PIECE_BYTES];
};

struct failure_totals {
    __u64 sampled_nsec; /* when the last failure was sent */
    __s64 outputs_left; /* writes to stdout and stderr that may still follow it */
};
