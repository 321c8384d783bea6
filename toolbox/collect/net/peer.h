/* The far end of a veth pair that leaves a target's network namespace. */
#pragma once

#include "kernel/host.h"
#include "kernel/net/links.h"

struct veth_peer {
    struct short_text name;
    struct short_text master; /* its bridge; empty if it has none */
    bool is_on_host;
};

/* `route` is the socket that listed the link. Needs CAP_NET_ADMIN, and Linux 4.15. */
int veth_peer_find(const struct host *host, struct nl_sock *route, const struct link *link,
                   struct veth_peer *peer);
