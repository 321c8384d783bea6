#include "collect/net/sockets.h"

#include "container/namespaces.h"

int target_netlink(const struct target *target, int protocol, struct nl_sock **link,
                   struct error *err)
{
    int fd = target_socket(target, AF_NETLINK, SOCK_RAW, protocol, err);
    if (fd < 0)
        return fd;
    int result = netlink_adopt(fd, protocol, link);
    if (result < 0)
        return error_system(err, result, "cannot set up netlink in %s", target->container.name);
    return 0;
}

int target_read_sockets(const struct target *target, const struct socket_query *query,
                        struct socket_table *table, struct error *err)
{
    AUTO_NETLINK struct nl_sock *diag = NULL;
    int result = target_netlink(target, NETLINK_SOCK_DIAG, &diag, err);
    if (result < 0 && result != -EPROTONOSUPPORT)
        return result;
    AUTO_CLOSE int net_fd = target_open_proc_entry(target, "net", O_PATH | O_DIRECTORY, err);
    if (net_fd < 0)
        return net_fd;
    result = sockets_read(diag, net_fd, query, table, err);
    return target_check_alive(target, err) ?: result;
}

int target_read_links(const struct target *target, struct link_list *links, struct error *err)
{
    AUTO_NETLINK struct nl_sock *route = NULL;
    int result = target_netlink(target, NETLINK_ROUTE, &route, err);
    if (result < 0)
        return result;
    result = links_read(route, links);
    if (result < 0)
        return error_system(err, result, "cannot list the interfaces of %s",
                            target->container.name);
    return 0;
}
