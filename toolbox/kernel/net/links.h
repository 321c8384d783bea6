/* A namespace's network interfaces, as rtnetlink describes them. */
#pragma once

#include <linux/rtnetlink.h>

#include "base/units.h"
#include "kernel/net/netlink.h"

struct link {
    int index;
    unsigned type;  /* ARPHRD_* */
    unsigned flags; /* IFF_* */
    const char *name;
    struct attributes attributes; /* IFLA_* */
};

/* A zeroed one is empty. */
struct link_list {
    VEC_OF(struct link); /* by index */
    struct message_list messages;
};

#define AUTO_LINKS AUTO(link_list_free)

/* `route` is a NETLINK_ROUTE socket. */
int links_read(struct nl_sock *route, struct link_list *links);
/* The link borrows from the message. False if that describes none. */
bool link_decode(struct nlmsghdr *message, struct link *link);
void link_list_free(struct link_list *links);

/* These give NULL if there is none. An alternative name will do. */
const struct link *link_by_index(const struct link_list *links, int index);
const struct link *link_by_name(const struct link_list *links, const char *name);
/* "if7" for one that is not in the list. */
struct short_text link_name(const struct link_list *links, int index);
/* "veth", "bridge"; NULL for a device with no such driver. */
const char *link_kind(const struct link *link);
void link_alternative_names(const struct link *link, struct string_list *names);
