/* What tcp.bpf.c reports, for tcplife and tcpretrans. */
#pragma once

#include "bpf/records.h"

struct tcp_settings {
    __u32 reports_closes;
};

/* The task is the socket's owner. */
struct tcp_event {
    struct task_event base;
    __u8 local_address[16], peer_address[16];
    __u16 local_port, peer_port;
    __u16 family;
    __u16 state;
    __u64 sent_bytes, received_bytes;
    __u64 birth_nsec; /* 0 if it is older than the trace */
};
