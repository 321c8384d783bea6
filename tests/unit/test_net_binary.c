/* The parsers of packets and of netlink dumps. */
#include "unit.h"

#include <linux/if_ether.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>

#include "base/alloc.h"
#include "kernel/net/packet.h"
#include "kernel/net/sockets.h"

/* A SYN-ACK from 10.0.0.1:80, with four bytes each of IP options, TCP options and data. */
static const uint8_t segment[52] = {0x46,      [3] = 52, [9] = IPPROTO_TCP, [12] = 10,   [15] = 1,
                                    [16] = 10, [19] = 2, [25] = 80,         [26] = 0xc3, 0x50,
                                    [31] = 7,  [35] = 9, [36] = 0x60,       0x12,        0x01,
                                    0x00};

/* UDP to port 53 with two bytes, behind a hop-by-hop header and the first fragment's header. */
static const uint8_t datagram[66] = {0x60,
                                     [5] = 26,
                                     [6] = IPPROTO_HOPOPTS,
                                     [23] = 1,
                                     [39] = 2,
                                     [40] = IPPROTO_FRAGMENT,
                                     [48] = IPPROTO_UDP,
                                     [51] = 1,
                                     [59] = 53};

UNIT_TEST(net_packets_are_read_past_their_options)
{
    struct packet_headers tcp = packet_decode(ETH_P_IP, segment, sizeof(segment), sizeof(segment));
    assert_int_equal(tcp.kind, PACKET_TCP);
    assert_string_equal(endpoint_format(&tcp.destination).text, "10.0.0.2:50000");
    assert_string_equal(packet_tcp_flags(tcp.flags).text, "S.");
    assert_true(tcp.sequence == 7 && tcp.acknowledged == 9 && tcp.window == 256);
    assert_int_equal(tcp.payload_length, 4);

    struct packet_headers udp =
        packet_decode(ETH_P_IPV6, datagram, sizeof(datagram), sizeof(datagram));
    assert_true(udp.kind == PACKET_UDP && udp.is_fragment && udp.payload_length == 2);
    assert_string_equal(endpoint_format(&udp.destination).text, "[::2]:53");
}

/* Exactly that long, so that the sanitizer sees a read past the end. */
static uint8_t *damaged_copy(uint64_t *seed, const void *sample, size_t length)
{
    uint8_t *copy = memcpy(xcalloc(MAX(length, 1), 1), sample, length);
    for (size_t left = length ? random_below(seed, 4) : 0; left > 0; left--)
        copy[random_below(seed, length)] = random_next(seed);
    return copy;
}

UNIT_TEST(net_packets_that_are_cut_or_damaged_claim_no_more_than_is_there)
{
    static const uint16_t types[] = {ETH_P_IP, ETH_P_IPV6, ETH_P_ARP};
    uint64_t seed = 65;
    for (int round = 0; round < 10 * PROPERTY_ROUNDS; round++) {
        uint16_t type = types[round % ARRAY_LENGTH(types)];
        size_t whole = type == ETH_P_IPV6 ? sizeof(datagram) : sizeof(segment);
        size_t length = random_below(&seed, whole + 1);
        AUTO_FREE uint8_t *bytes =
            damaged_copy(&seed, type == ETH_P_IPV6 ? datagram : segment, length);
        struct packet_headers headers = packet_decode(type, bytes, length, whole);
        assert_true(headers.kind != PACKET_TCP || length >= 40);
        assert_true(headers.kind >= PACKET_UDP || headers.source.port == 0);
        assert_in_range(headers.payload_length, 0, UINT16_MAX);
    }
}

static void add_dump(struct buffer *dump, int family)
{
    const struct inet_diag_msg found = {.idiag_family = family, .idiag_state = SOCKET_LISTEN};
    const struct nlmsghdr header = {.nlmsg_len = NLMSG_LENGTH(sizeof(found) + 12),
                                    .nlmsg_type = SOCK_DIAG_BY_FAMILY};
    const struct nlmsghdr done = {.nlmsg_len = NLMSG_HDRLEN, .nlmsg_type = NLMSG_DONE};
    buffer_add(dump, &header, sizeof(header));
    buffer_add(dump, &found, sizeof(found));
    attribute_append(dump, INET_DIAG_CONG, "cubic", sizeof("cubic"));
    buffer_add(dump, &done, sizeof(done));
}

UNIT_TEST(net_dumps_are_replayed_whole_or_refused)
{
    const struct socket_query query = {
        .kinds = ALL_SOCKETS, .states = ALL_SOCKET_STATES, .with_tcp_info = true};
    AUTO_BUFFER struct buffer dump = {0};
    add_dump(&dump, AF_INET);
    add_dump(&dump, AF_INET6);
    for (size_t length = 0; length <= dump.length; length++) {
        AUTO(socket_table_free) struct socket_table table = {0};
        int result = sockets_replay(&(struct buffer){dump.data, length, length}, &query, &table);
        assert_int_equal(result, length == dump.length || length == dump.length / 2 ? 0 : -EBADMSG);
        assert_true(length < dump.length || table.count == 2);
    }

    uint64_t seed = 66;
    for (int round = 0; round < 5 * PROPERTY_ROUNDS; round++) {
        AUTO(socket_table_free) struct socket_table table = {0};
        AUTO_FREE char *bytes = (char *)damaged_copy(&seed, dump.data, dump.length);
        sockets_replay(&(struct buffer){bytes, dump.length, dump.length}, &query, &table);
        VEC_FOREACH (entry, &table) {
            const char *name = attribute_text(socket_attributes(&table, entry), INET_DIAG_CONG);
            assert_true(socket_is_inet(entry) && (!name || strlen(name) < dump.length));
        }
    }
}
