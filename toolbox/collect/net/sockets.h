/* Netlink and the socket list, in a target's network namespace. Applets declare CLONE_NEWNET. */
#pragma once

#include "container/target.h"
#include "kernel/net/links.h"
#include "kernel/net/sockets.h"

int target_netlink(const struct target *target, int protocol, struct nl_sock **link,
                   struct error *err);

/* Adds the namespace's sockets, whoever holds them. collect/net/owners.h says who does. */
int target_read_sockets(const struct target *target, const struct socket_query *query,
                        struct socket_table *table, struct error *err);

/* Replaces the list. */
int target_read_links(const struct target *target, struct link_list *links, struct error *err);
