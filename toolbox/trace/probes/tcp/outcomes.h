/*
 * What came of the connections that containers opened, totalled by destination in the kernel. So a
 * flood of them sends nothing to user space.
 */
#pragma once

#include "bpf/records.h"

struct destination_key {
    __u64 cgroup;
    __u8 address[16];
    __u16 family, port;
    __u32 is_udp; /* only a name server that it has no route to */
};

struct destination_outcomes {
    struct traced_task task; /* the first that tried */
    __u64 connected, refused, unreachable;
    __u64 timed_out;    /* or the program stopped waiting */
    __u64 failed_calls; /* a blocking connect() that is `unreachable` counts here too */
    __u64 longest_wait_nsec;
    /* How those that were connected ended: after some data came, or else in one of three ways. */
    __u64 answered, closed, reset, abandoned;
    __u64 probes; /* of those that were closed: the program never sent a byte either */
    __u64 error;  /* the last one of those that were unreachable, or of the calls */
};

#ifndef __bpf__
#include "trace/probe.h"

/* It has no settings. Its map `outcomes` has the totals. */
extern const struct probe outcomes_probe;
#endif
