/* One of three: each TCP connection that closes, each retransmit, or each attempt to connect. */
#pragma once

#include "bpf/records.h"

enum tcp_report {
    TCP_CLOSES,
    TCP_RETRANSMITS,
    TCP_CONNECTS,
};

struct tcp_settings {
    __u32 reports;
    __u32 retransmit_has_error;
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
    /* For an attempt to connect, whose `state` is the one that it has come to. */
    __u64 listener_cgroup;
    __u32 network, error;
};

#ifndef __bpf__
#include "kernel/net/address.h"
#include "trace/probe.h"

enum connect_result {
    CONNECT_CONNECTED,
    CONNECT_REFUSED,
    CONNECT_TIMEOUT, /* with no error, the program closed the socket before an answer came */
    CONNECT_UNREACHABLE,
    CONNECT_PENDING, /* when the trace ended */
};

struct tcp_event {
    struct trace_event base;
    struct endpoint local, peer;
    int ip_version; /* 4 or 6, as on the wire: an IPv6 socket can carry IPv4 */
    const char *state;
    /* For a connection that closes. One that is older than the trace has no duration. */
    uint64_t sent_bytes, received_bytes;
    struct figure duration_usec; /* of an attempt too, unless it failed before its SYN */
    /* For an attempt. One that failed before its SYN has no local port. */
    enum connect_result result;
    int error;
    uint64_t network_id;
    const struct trace_owner *listener; /* if that is a container in the same network */
};

/* Gives the run its probe and its settings, which it keeps in `settings`. */
void tcp_probe_prepare(struct probe_run *run, enum tcp_report reports,
                       struct tcp_settings *settings);
#endif
