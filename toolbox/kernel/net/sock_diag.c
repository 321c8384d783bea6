/* sock_diag's requests and answers, for each family. */
#include "kernel/net/socket_sources.h"

#include <linux/inet_diag.h>
#include <linux/netlink_diag.h>
#include <linux/packet_diag.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

enum {
    UNIX_NAME_MAX = 108,
    /* At 4 bytes each, well within the one page that the first datagram of a dump gets. */
    NAMED_CLIENTS_MAX = 512,
};

union diag_request {
    struct inet_diag_req_v2 inet;
    struct unix_diag_req local;
    struct packet_diag_req packet;
    struct netlink_diag_req netlink;
};

static unsigned extension_bit(int attribute)
{
    return 1U << (attribute - 1);
}

static unsigned inet_extensions(const struct socket_query *query)
{
    /* Asking for Vegas's figures is how one asks for those of any congestion control. */
    unsigned tcp = extension_bit(INET_DIAG_INFO) | extension_bit(INET_DIAG_VEGASINFO) |
                   extension_bit(INET_DIAG_CONG);
    return (query->with_memory ? extension_bit(INET_DIAG_SKMEMINFO) : 0) |
           (query->with_tcp_info ? tcp : 0);
}

static size_t build_request(const struct socket_reading *reading, union diag_request *request)
{
    const struct socket_query *query = reading->query;
    memset(request, 0, sizeof(*request));
    request->inet.sdiag_family = reading->source->family;
    switch (reading->source->family) {
    case AF_UNIX:
        request->local.udiag_states = query->states;
        request->local.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER | UDIAG_SHOW_RQLEN |
                                    (query->with_memory ? UDIAG_SHOW_MEMINFO : 0) |
                                    (query->with_details ? UDIAG_SHOW_VFS : 0);
        return sizeof(request->local);
    case AF_PACKET:
        request->packet.pdiag_show =
            PACKET_SHOW_INFO | PACKET_SHOW_MEMINFO | PACKET_SHOW_RING_CFG | PACKET_SHOW_FANOUT;
        return sizeof(request->packet);
    case AF_NETLINK:
        request->netlink.sdiag_protocol = NDIAG_PROTO_ALL;
        request->netlink.ndiag_show = NDIAG_SHOW_MEMINFO | NDIAG_SHOW_GROUPS;
        return sizeof(request->netlink);
    default:
        request->inet.sdiag_protocol = reading->source->protocol;
        request->inet.idiag_states = query->states;
        request->inet.idiag_ext = inet_extensions(query);
        return sizeof(request->inet);
    }
}

static int note_longest_queue(struct nlmsghdr *message, void *context)
{
    uint32_t *longest = context;
    struct unix_diag_rqlen queues;
    attribute_copy(message_attributes(message, sizeof(struct unix_diag_msg)), UNIX_DIAG_RQLEN,
                   &queues, sizeof(queues));
    *longest = MAX(*longest, queues.udiag_rqueue);
    return 0;
}

/* The kernel ends a dump, with no error, at a listener whose clients do not fit in a datagram. */
static bool can_name_waiting_clients(struct nl_sock *diag)
{
    const struct unix_diag_req listeners = {.sdiag_family = AF_UNIX,
                                            .udiag_states = SOCKET_BIT(SOCKET_LISTEN),
                                            .udiag_show = UDIAG_SHOW_RQLEN};
    const struct netlink_request request = {SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &listeners,
                                            sizeof(listeners)};
    uint32_t longest = 0;
    return netlink_exchange(diag, &request, note_longest_queue, &longest) == 0 &&
           longest <= NAMED_CLIENTS_MAX;
}

int sock_diag_dump(struct nl_sock *diag, struct socket_reading *reading)
{
    union diag_request payload;
    size_t length = build_request(reading, &payload);
    if (reading->source->family == AF_UNIX && reading->query->with_details &&
        can_name_waiting_clients(diag))
        payload.local.udiag_show |= UDIAG_SHOW_ICONS;
    const struct netlink_request request = {SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &payload, length};
    return netlink_exchange(diag, &request, sock_diag_decode, reading);
}

/* The request that came before SOCK_DIAG_BY_FAMILY is the only one that ignores the family. */
int sock_diag_dump_all_tcp(struct nl_sock *diag, struct socket_reading *reading)
{
    const struct inet_diag_req payload = {
        .idiag_family = AF_INET,
        .idiag_states = reading->query->states,
        .idiag_ext = inet_extensions(reading->query),
    };
    const struct netlink_request request = {TCPDIAG_GETSOCK, NLM_F_DUMP, &payload, sizeof(payload)};
    return netlink_exchange(diag, &request, sock_diag_decode, reading);
}

static uint64_t cookie_of(const uint32_t halves[2])
{
    return (uint64_t)halves[1] << 32 | halves[0];
}

static int decode_inet(struct nlmsghdr *message, const struct socket_reading *reading)
{
    const struct inet_diag_msg *found = nlmsg_data(message);
    struct attributes attributes = message_attributes(message, sizeof(*found));
    if (!attributes.first || !address_size(found->idiag_family))
        return -EBADMSG;
    int family = found->idiag_family;
    const struct socket_entry entry = {
        .kind = __builtin_ctz(reading->source->kinds),
        .family = family,
        .state = found->idiag_state,
        .timer = found->idiag_timer,
        .retransmits = found->idiag_retrans,
        .is_dual_stack = family == AF_INET6 && !attribute_or_zero(attributes, INET_DIAG_SKV6ONLY),
        .local = {address_of(family, found->id.idiag_src), ntohs(found->id.idiag_sport)},
        .peer = {address_of(family, found->id.idiag_dst), ntohs(found->id.idiag_dport)},
        .receive_queue = found->idiag_rqueue,
        .send_queue = found->idiag_wqueue,
        .inode = found->idiag_inode,
        .uid = found->idiag_uid,
        .interface = found->id.idiag_if,
        .timer_msec = found->idiag_expires,
        .cookie = cookie_of(found->id.idiag_cookie),
    };
    socket_reading_offer(reading, &entry, NULL, attributes);
    return 0;
}

static const char *unix_path(struct attributes attributes, char path[UNIX_NAME_MAX + 1])
{
    int length = MIN(attribute_size(attributes, UNIX_DIAG_NAME), UNIX_NAME_MAX);
    if (length <= 0)
        return NULL;
    attribute_copy(attributes, UNIX_DIAG_NAME, path, length);
    path[length] = '\0';
    bool is_abstract = path[0] == '\0';
    for (int i = 0; is_abstract && i < length; i++)
        path[i] = path[i] ?: '@';
    return path;
}

static int decode_unix(struct nlmsghdr *message, const struct socket_reading *reading)
{
    const struct unix_diag_msg *found = nlmsg_data(message);
    struct attributes attributes = message_attributes(message, sizeof(*found));
    if (!attributes.first)
        return -EBADMSG;
    struct unix_diag_rqlen queues;
    attribute_copy(attributes, UNIX_DIAG_RQLEN, &queues, sizeof(queues));
    const struct socket_entry entry = {
        .kind = unix_socket_kind(found->udiag_type),
        .family = AF_UNIX,
        .state = found->udiag_state,
        .local.port = found->udiag_ino,
        .peer.port = attribute_or_zero(attributes, UNIX_DIAG_PEER),
        .receive_queue = queues.udiag_rqueue,
        .send_queue = queues.udiag_wqueue,
        .inode = found->udiag_ino,
        .cookie = cookie_of(found->udiag_cookie),
    };
    char path[UNIX_NAME_MAX + 1];
    socket_reading_offer(reading, &entry, unix_path(attributes, path), attributes);
    return 0;
}

static int decode_packet(struct nlmsghdr *message, const struct socket_reading *reading)
{
    const struct packet_diag_msg *found = nlmsg_data(message);
    struct attributes attributes = message_attributes(message, sizeof(*found));
    if (!attributes.first)
        return -EBADMSG;
    uint32_t memory[SK_MEMINFO_VARS];
    struct packet_diag_info info;
    attribute_copy(attributes, PACKET_DIAG_MEMINFO, memory, sizeof(memory));
    attribute_copy(attributes, PACKET_DIAG_INFO, &info, sizeof(info));
    const struct socket_entry entry = {
        .kind = found->pdiag_type == SOCK_RAW ? SOCKET_PACKET_RAW : SOCKET_PACKET_DGRAM,
        .family = AF_PACKET,
        .state = SOCKET_UNCONNECTED,
        .protocol = found->pdiag_num,
        .local.port = info.pdi_index,
        .receive_queue = memory[SK_MEMINFO_RMEM_ALLOC],
        .inode = found->pdiag_ino,
        .uid = attribute_or_zero(attributes, PACKET_DIAG_UID),
        .interface = info.pdi_index,
        .cookie = cookie_of(found->pdiag_cookie),
    };
    socket_reading_offer(reading, &entry, NULL, attributes);
    return 0;
}

static int decode_netlink(struct nlmsghdr *message, const struct socket_reading *reading)
{
    const struct netlink_diag_msg *found = nlmsg_data(message);
    struct attributes attributes = message_attributes(message, sizeof(*found));
    if (!attributes.first)
        return -EBADMSG;
    uint32_t memory[SK_MEMINFO_VARS];
    attribute_copy(attributes, NETLINK_DIAG_MEMINFO, memory, sizeof(memory));
    const struct socket_entry entry = {
        .kind = SOCKET_NETLINK,
        .family = AF_NETLINK,
        .state = SOCKET_UNCONNECTED,
        .protocol = found->ndiag_protocol,
        .local.port = found->ndiag_portid,
        .peer.port = found->ndiag_dst_portid,
        .receive_queue = memory[SK_MEMINFO_RMEM_ALLOC],
        .send_queue = memory[SK_MEMINFO_WMEM_ALLOC],
        .inode = found->ndiag_ino,
        .cookie = cookie_of(found->ndiag_cookie),
    };
    socket_reading_offer(reading, &entry, NULL, attributes);
    return 0;
}

int sock_diag_decode(struct nlmsghdr *message, void *context)
{
    const struct socket_reading *reading = context;
    switch (reading->source->family) {
    case AF_UNIX:
        return decode_unix(message, reading);
    case AF_PACKET:
        return decode_packet(message, reading);
    case AF_NETLINK:
        return decode_netlink(message, reading);
    default:
        return decode_inet(message, reading);
    }
}
