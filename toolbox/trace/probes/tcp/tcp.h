/* Each TCP connection that closes, or else each retransmit. */
#pragma once

#include "bpf/records.h"

struct tcp_settings {
    __u32 reports_closes;
};

/* The task is the socket's owner. */
struct tcp_record {
    struct task_event base;
    __u8 local_address[16], peer_address[16];
    __u16 local_port, peer_port;
    __u16 family;
    __u16 state;
    __u64 sent_bytes, received_bytes;
    __u64 birth_nsec; /* 0 if it is older than the trace */
};

#ifndef __bpf__
#include "kernel/net/address.h"
#include "trace/probe.h"

struct tcp_event {
    struct trace_event base;
    struct endpoint local, peer;
    int ip_version; /* 4 or 6, as on the wire: an IPv6 socket can carry IPv4 */
    const char *state;
    /* For a connection that closes. One that is older than the trace has no duration. */
    uint64_t sent_bytes, received_bytes;
    struct figure duration_usec;
};

extern const struct probe tcp_probe;
#endif
