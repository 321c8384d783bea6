/* Sockets, routes, packets and DNS replies, through to what is printed of them. */
#include "fuzz.h"

#include <linux/if_ether.h>

#include "applets/net/ip/view.h"
#include "applets/net/ss/listing.h"
#include "collect/net/peer.h"
#include "kernel/net/dns.h"
#include "kernel/net/packet.h"
#include "kernel/net/socket_filter.h"
#include "kernel/net/socket_sources.h"

static const struct host no_host = {.root_fd = -1, .proc_fd = -1};

static const struct socket_source sources[] = {
    {SOCKET_BIT(SOCKET_TCP), AF_INET, IPPROTO_TCP, NULL},
    {SOCKET_BIT(SOCKET_TCP), AF_INET6, IPPROTO_TCP, NULL},
    {SOCKET_BIT(SOCKET_UDP), AF_INET, IPPROTO_UDP, NULL},
    {SOCKET_BIT(SOCKET_RAW), AF_INET6, IPPROTO_RAW, NULL},
    {UNIX_SOCKETS, AF_UNIX, 0, NULL},
    {PACKET_SOCKETS, AF_PACKET, 0, NULL},
    {SOCKET_BIT(SOCKET_NETLINK), AF_NETLINK, 0, NULL},
};

/* The first byte chooses the source, and the second the options of ss. */
static void list_sockets(struct buffer *input,
                         void (*read)(struct buffer *input, struct socket_reading *reading))
{
    const struct socket_source *source = &sources[take_choice(input) % ARRAY_LENGTH(sources)];
    unsigned options = take_choice(input);
    struct socket_listing listing = {
        .host = &no_host,
        .query = {.kinds = ALL_SOCKETS,
                  .states = ALL_SOCKET_STATES,
                  .with_details = true,
                  .with_memory = true,
                  .with_tcp_info = true},
        .with_timers = true,
        .is_numeric = options & 4,
        .one_line = options & 8,
    };
    read(input, &(struct socket_reading){source, &listing.query, &listing.table, 0});

    AUTO_SINK struct sink sink = {0};
    sink_open(&sink, options & 1);
    struct grouping grouping;
    if ((options & 2) && grouping_parse("netid,state,peer,port,process", &grouping, NULL) == 0)
        listing_write_groups(&listing, &grouping, &sink.out);
    else
        (sink.out.json ? listing_write_json : listing_write_text)(&listing, &sink.out);
    socket_table_free(&listing.table);
    buffer_free(&listing.cgroup_path);
}

static int decode_copy(struct nlmsghdr *message, void *reading)
{
    AUTO_FREE struct nlmsghdr *copy = copy_exactly(message, message->nlmsg_len);
    return sock_diag_decode(copy, reading);
}

static void read_dump(struct buffer *input, struct socket_reading *reading)
{
    netlink_replay(input->data, input->length, decode_copy, reading);
}

FUZZ_TARGET(netlink)
{
    list_sockets(input, read_dump);
}

static void read_lines(struct buffer *input, struct socket_reading *reading)
{
    for (char *cursor = input->data, *line; (line = text_next_line(&cursor));)
        proc_net_decode(line, reading);
}

FUZZ_TARGET(procnet)
{
    list_sockets(input, read_lines);
}

FUZZ_TARGET(filter)
{
    AUTO(socket_filter_free) struct socket_filter filter = {0};
    AUTO(port_names_free) struct port_names ports = {0};
    port_names_parse((char[]){"http 80/tcp"}, &ports);
    struct link_list links = {.items = &(struct link){.index = 1, .name = "lo"}, .count = 1};
    struct filter_names names = {&ports, &links, input->length % 2};
    if (socket_filter_parse(input->data, &names, &filter, &(struct error){0}) < 0)
        return;
    const struct endpoint end = {{AF_INET, {10, 0, 0, 1}}, 80};
    struct socket_entry entry = {.kind = SOCKET_TCP, .family = AF_INET, .local = end, .peer = end};
    socket_filter_accepts(&entry, NULL, &filter);
    entry = (struct socket_entry){.kind = SOCKET_UNIX_STREAM, .family = AF_UNIX};
    socket_filter_accepts(&entry, "/run/api.sock", &filter);
}

/* The linker puts these two in place of the functions that ask the kernel. */
__typeof__(netlink_collect) __wrap_netlink_collect;
__typeof__(veth_peer_find) __wrap_veth_peer_find;

static struct buffer *kernels_answers;

struct collection {
    int type;
    struct message_list *messages;
};

static int keep_if_asked_for(struct nlmsghdr *message, void *context)
{
    const struct collection *collection = context;
    if (message->nlmsg_type == collection->type)
        VEC_PUSH(collection->messages, copy_exactly(message, message->nlmsg_len));
    return 0;
}

int __wrap_netlink_collect(struct nl_sock *link, const struct netlink_request *request,
                           struct message_list *messages)
{
    (void)link;
    struct collection collection = {request->type - (RTM_GETLINK - RTM_NEWLINK), messages};
    netlink_replay(kernels_answers->data, kernels_answers->length, keep_if_asked_for, &collection);
    return 0;
}

int __wrap_veth_peer_find(const struct host *host, struct nl_sock *route, const struct link *link,
                          struct veth_peer *peer)
{
    (void)host, (void)route;
    *peer = (struct veth_peer){.name = short_text_of("%s", link->name)};
    return link->index % 2 ? 0 : -EPERM;
}

/* A byte for the object, one for the options, a line of selectors, and the kernel's messages. */
FUZZ_TARGET(ip)
{
    static int (*const commands[])(struct ip_view *) = {
        ip_show_links, ip_show_addresses,  ip_show_routes,
        ip_get_route,  ip_show_neighbours, ip_show_rules,
    };
    unsigned command = take_choice(input) % ARRAY_LENGTH(commands);
    unsigned options = take_choice(input);
    AUTO(string_list_free) struct string_list words = {0};
    take_words(input, &words);
    kernels_answers = input;

    AUTO_SINK struct sink sink = {0};
    sink_open(&sink, options & 1);
    struct ip_view view = {
        .call = &(struct invocation){.target = &(struct target){.container.name = (char[]){"api"}},
                                     .err = &(struct error){0}},
        .out = &sink.out,
        .words = (const char *const *)words.items,
        .details = options & 2,
        .brief = options & 4,
        .one_line = options & 8,
        .statistics = options >> 4 & 3,
        .family = (const int[]){AF_UNSPEC, AF_UNSPEC, AF_INET, AF_INET6}[options >> 6],
    };
    links_read(NULL, &view.links);
    commands[command](&view);
    link_list_free(&view.links);
}

FUZZ_TARGET(packet)
{
    static const uint16_t types[] = {ETH_P_IP, ETH_P_IPV6, ETH_P_ARP};
    size_t whole_length = input->length + 100;
    AUTO_FREE uint8_t *bytes = copy_exactly(input->data, input->length);
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        struct packet_headers headers = packet_decode(types[i], bytes, input->length, whole_length);
        REQUIRE(headers.payload_length <= MAX(whole_length, UINT16_MAX));
        packet_tcp_flags(headers.flags);
        packet_icmp_name(&headers);
    }
}

FUZZ_TARGET(dns)
{
    static const enum dns_type types[] = {DNS_A, DNS_AAAA, DNS_PTR};
    AUTO_FREE uint8_t *bytes = copy_exactly(input->data, input->length);
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        AUTO(dns_query_free) struct dns_query query = {.name = "api.example", .type = types[i]};
        if (dns_read_reply(&query, bytes, (int)input->length) == DNS_ANSWERED)
            REQUIRE(types[i] == DNS_PTR ? query.other_name != NULL : query.addresses.count > 0);
    }
}
