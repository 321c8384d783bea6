/* The classic BPF program with which the kernel picks the packets of a capture. */
#pragma once

#include "kernel/net/address.h"

struct packet_selection {
    int port;              /* TCP, UDP or SCTP, at either end; 0 for any packet */
    struct ip_prefix host; /* at either end, or in ARP; with no family, any */
    uint32_t snap_length;  /* 0 stops the capture */
};

/* Of the two copies that loopback shows of each packet, it keeps the incoming one. */
int packet_filter_attach(int fd, const struct packet_selection *selection);
