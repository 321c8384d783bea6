#include "collect/net/peer.h"

#include <linux/net_namespace.h>

#include "base/error.h"
#include "base/file.h"

static int ask(struct nl_sock *route, int type, const struct buffer *payload,
               struct message_list *answers)
{
    const struct netlink_request request = {type, 0, payload->data, payload->length};
    return netlink_collect(route, &request, answers) ?: answers->count ? 0 : -ENODATA;
}

static int read_far_link(struct nl_sock *route, int32_t namespace_id, int index,
                         struct short_text *name, uint64_t *master)
{
    AUTO_BUFFER struct buffer payload = {0};
    AUTO(message_list_free) struct message_list answers = {0};
    buffer_add(&payload, &(struct ifinfomsg){.ifi_index = index}, sizeof(struct ifinfomsg));
    attribute_append(&payload, IFLA_TARGET_NETNSID, &namespace_id, sizeof(namespace_id));
    int result = ask(route, RTM_GETLINK, &payload, &answers);
    if (result < 0)
        return result;
    struct link link;
    /* An older kernel ignores the request for another namespace, and answers for this one. */
    if (!link_decode(answers.items[0], &link) ||
        attribute_size(link.attributes, IFLA_TARGET_NETNSID) < 0)
        return -EOPNOTSUPP;
    *name = short_text_of("%s", link.name);
    *master = attribute_or_zero(link.attributes, IFLA_MASTER);
    return 0;
}

/* Each namespace has its own numbers for the others. */
static bool is_hosts_id(const struct host *host, struct nl_sock *route, int32_t namespace_id)
{
    AUTO_CLOSE int fd = file_open(host->proc_fd, "1/ns/net", O_RDONLY);
    if (!errno_is_denied(fd) && fd < 0)
        return false;
    /* The kernel also takes a PID, which serves when we may not open the first process's files. */
    uint32_t handle = fd < 0 ? 1 : fd;
    AUTO_BUFFER struct buffer payload = {0};
    AUTO(message_list_free) struct message_list answers = {0};
    buffer_repeat(&payload, '\0', NLMSG_ALIGN(sizeof(struct rtgenmsg)));
    attribute_append(&payload, fd < 0 ? NETNSA_PID : NETNSA_FD, &handle, sizeof(handle));
    uint64_t id;
    return ask(route, RTM_GETNSID, &payload, &answers) == 0 &&
           attribute_number(message_attributes(answers.items[0], sizeof(struct rtgenmsg)),
                            NETNSA_NSID, &id) &&
           (int32_t)id == namespace_id;
}

int veth_peer_find(const struct host *host, struct nl_sock *route, const struct link *link,
                   struct veth_peer *peer)
{
    *peer = (struct veth_peer){0};
    int32_t namespace_id = attribute_or_zero(link->attributes, IFLA_LINK_NETNSID);
    int index = attribute_or_zero(link->attributes, IFLA_LINK);
    uint64_t master = 0;
    int result = read_far_link(route, namespace_id, index, &peer->name, &master);
    if (result == 0 && master)
        result = read_far_link(route, namespace_id, master, &peer->master, &master);
    peer->is_on_host = is_hosts_id(host, route, namespace_id);
    return result;
}
