/* Requests and dumps over libnl. Failures are the kernel's errno, which libnl's own codes blur. */
#pragma once

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include "base/vec.h"
#include "kernel/net/attributes.h"

/* Takes over a new AF_NETLINK socket, also on failure. It stays with its network namespace. */
int netlink_adopt(int fd, int protocol, struct nl_sock **link);
void netlink_close(struct nl_sock **link);

#define AUTO_NETLINK AUTO(netlink_close)

struct netlink_request {
    int type;
    int flags; /* NLM_F_DUMP, or 0 for one answer */
    const void *payload;
    size_t length;
};

/* A negative result ends the exchange, after which the socket is of no more use. */
typedef int netlink_visitor(struct nlmsghdr *message, void *context);

/* -EAGAIN if the kernel says that the list changed under the dump. */
int netlink_exchange(struct nl_sock *link, const struct netlink_request *request,
                     netlink_visitor *visit, void *context);
/* The same over saved messages. -EBADMSG if they end before the dump did. */
int netlink_replay(void *bytes, size_t length, netlink_visitor *visit, void *context);

struct message_list {
    VEC_OF(struct nlmsghdr *);
};

/* Replaces the list with copies of the answers, asking again if a dump was disturbed. */
int netlink_collect(struct nl_sock *link, const struct netlink_request *request,
                    struct message_list *messages);
void message_list_free(struct message_list *messages);
