#include "kernel/net/socket_figures.h"

#include <linux/inet_diag.h>
#include <linux/netlink_diag.h>
#include <linux/packet_diag.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>

#include "base/units.h"

static int memory_attribute(int family)
{
    switch (family) {
    case AF_UNIX:
        return UNIX_DIAG_MEMINFO;
    case AF_PACKET:
        return PACKET_DIAG_MEMINFO;
    case AF_NETLINK:
        return NETLINK_DIAG_MEMINFO;
    default:
        return INET_DIAG_SKMEMINFO;
    }
}

struct socket_figures socket_figures_of(int family, struct attributes attributes)
{
    struct socket_figures figures = {0};
    uint32_t memory[SK_MEMINFO_VARS], client;
    if (attribute_copy(attributes, memory_attribute(family), memory, sizeof(memory))) {
        figures.used_bytes = figure_of(memory[SK_MEMINFO_RMEM_ALLOC]);
        figures.buffer_bytes = figure_of(memory[SK_MEMINFO_RCVBUF]);
        figures.drops = figure_of(memory[SK_MEMINFO_DROPS]);
    }
    /* A client that has closed its socket is 0. */
    if (family == AF_UNIX && attribute_copy(attributes, UNIX_DIAG_ICONS, &client, sizeof(client)) &&
        client)
        figures.first_waiting = figure_of(client);
    struct tcp_info info;
    if ((family != AF_INET && family != AF_INET6) ||
        !attribute_copy(attributes, INET_DIAG_INFO, &info, sizeof(info)))
        return figures;
    figures.has_tcp_info = true;
    figures.acknowledged_bytes = info.tcpi_bytes_acked;
    figures.received_bytes = info.tcpi_bytes_received;
    figures.since_sent_usec = info.tcpi_last_data_sent * USEC_PER_MSEC;
    figures.since_received_usec = info.tcpi_last_data_recv * USEC_PER_MSEC;
    figures.since_acknowledged_usec = info.tcpi_last_ack_recv * USEC_PER_MSEC;
    figures.segments_sent = info.tcpi_data_segs_out;
    figures.segments_in_flight = info.tcpi_unacked;
    figures.segment_bytes = info.tcpi_snd_mss;
    figures.peer_window_bytes = info.tcpi_snd_wnd;
    figures.mtu = info.tcpi_pmtu;
    return figures;
}

bool socket_has_waiting_client(struct attributes attributes, uint32_t inode)
{
    const uint32_t *clients = attribute_data(attributes, UNIX_DIAG_ICONS, sizeof(*clients));
    size_t count = clients ? attribute_size(attributes, UNIX_DIAG_ICONS) / sizeof(*clients) : 0;
    for (size_t i = 0; i < count; i++)
        if (clients[i] == inode)
            return true;
    return false;
}
