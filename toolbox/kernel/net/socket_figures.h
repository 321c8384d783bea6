/* What a socket's sock_diag attributes say of its buffers and its progress. */
#pragma once

#include "base/figure.h"
#include "kernel/net/attributes.h"

struct socket_figures {
    struct figure used_bytes, buffer_bytes, drops; /* of its receive buffer */
    /* A UNIX listener's oldest client, by inode. */
    struct figure first_waiting;

    bool has_tcp_info; /* the rest */
    uint64_t acknowledged_bytes, received_bytes;
    uint64_t since_sent_usec, since_received_usec, since_acknowledged_usec;
    uint32_t segments_sent, segments_in_flight; /* that hold data */
    uint32_t segment_bytes, mtu, peer_window_bytes;
};

struct socket_figures socket_figures_of(int family, struct attributes attributes);
/* Whether a UNIX listener has yet to accept the client that has this inode. */
bool socket_has_waiting_client(struct attributes attributes, uint32_t inode);
