/*
 * The system calls that failed, grouped by call, errno and object. The kernel does the counting, so
 * a flood costs no memory. Errors that are part of normal work, such as EAGAIN from a socket, are
 * left out, and so is connect() to an IP address.
 */
#pragma once

#include "trace/probe.h"
#include "trace/probes/failures/record.h"

struct failure_group {
    struct failure_key key;
    struct failure_count count; /* once the session has stopped */

    /* These are of its first sample. */
    pid_t pid, host_pid;
    uid_t host_real_uid;
    char comm[TASK_COMM_SIZE + 1];
    struct syscall_request request;
    struct failure_caller caller;
    char *path, *second_path; /* as the caller sees them; NULL if there is none, or it is unknown */
    char *address;            /* an IP address, or "@name" for an abstract socket */
    unsigned port;

    /* What followed any of its samples. What the program wrote is not kept. */
    bool has_tried_again;   /* the same process failed in a later sample */
    bool was_reported;      /* it wrote the error, or complained of the file */
    bool was_silenced;      /* it did so, but to /dev/null */
    bool was_worked_around; /* a call that does the same job succeeded, or it wrote so */
    bool was_for_client;    /* an HTTP client had asked for the file */
};

enum {
    RECENT_SAMPLES = 128
};

struct failures {
    struct probe_run run;
    struct {
        VEC_OF(struct failure_group *); /* by key */
    } groups;
    bool has_foreign_calls; /* of a 32-bit program, which are not in the groups */
    bool has_unnamed_files; /* so many were missing that some have no group of their own */

    struct failure_settings settings;
    struct recent_sample {
        struct failure_group *group;
        uint64_t time_usec;
        uint32_t host_tid;
    } recent[RECENT_SAMPLES];
    size_t sample_count;
    struct buffer line; /* that a thread has begun to write */
    uint32_t line_tid;
};

/* For a zeroed struct, and a session whose scope is one target. Gives the run to add. */
struct probe_run *failures_prepare(struct failures *failures);
void failures_close(struct failures *failures);
