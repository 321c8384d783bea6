/* The addresses of a namespace's interfaces, and what it knows of a neighbour's. */
#pragma once

#include "kernel/net/address.h"
#include "kernel/net/netlink.h"

struct interface_address {
    struct ip_address address;
    uint64_t hardware; /* the interface's MAC address, or 0 */
    uint32_t mtu;
    /* One on lo or on a tap is no way in: every rootless container has 10.0.2.100 on its tap. */
    bool leads_outside;
    bool is_virtual; /* on a dummy interface, where kube-proxy puts the addresses of services */
};

struct interface_addresses {
    VEC_OF(struct interface_address);
};

/* `route` is a NETLINK_ROUTE socket. Adds to the list. */
int interface_addresses_read(struct nl_sock *route, struct interface_addresses *addresses);
void interface_addresses_free(struct interface_addresses *addresses);

struct neighbour {
    uint64_t hardware; /* its MAC address, or 0 */
    bool is_silent;    /* it was asked for that, and has not answered */
};

/* Zeroed if the neighbour table does not have the address. */
struct neighbour neighbour_find(struct nl_sock *route, const struct ip_address *address);
