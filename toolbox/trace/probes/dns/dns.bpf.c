/*
 * The filter of each packet socket. It keeps the queries that a network sends and the replies that
 * it gets, and so not a name server's clients. Classic BPF would not do: it cannot see whether an
 * outgoing packet is only being forwarded. The bytes start at the IP header.
 */
#include "bpf/scope.h"

enum {
    LOOPBACK_INDEX = 1,
    OUTGOING = 4,
    WHOLE_PACKET = 0x40000,
    DOCKERS_RESOLVER = 0x7f00000b,
    NAME_SERVICE = 53,
    PROTOCOL_ICMP = 1,
    PROTOCOL_TCP = 6,
    PROTOCOL_UDP = 17,
    PROTOCOL_FRAGMENT = 44,
    PROTOCOL_ICMPV6 = 58,
    UNREACHABLE = 3,
    UNREACHABLE_V6 = 1,
};

/* The start of struct __sk_buff, whose layout is fixed. */
struct packet {
    __u32 length, type, mark, queue, protocol, has_vlan, vlan, vlan_protocol, priority;
    __u32 arrived_by, interface;
};

/* 0 past the end. */
static __always_inline __u32 word_at(struct packet *packet, __u32 offset)
{
    __u32 word = 0;
    bpf_skb_load_bytes(packet, offset, &word, sizeof(word));
    return __builtin_bswap32(word);
}

/* A standard query with one question and no answers. */
static __always_inline bool looks_like_query(struct packet *packet, __u32 offset)
{
    return !(word_at(packet, offset) & 0xfe0f) && word_at(packet, offset + 4) == 0x10000;
}

SEC("socket")
int keep_lookups(struct packet *packet)
{
    bool is_loopback = packet->interface == LOOPBACK_INDEX, is_outgoing = packet->type == OUTGOING;
    /* Loopback shows each packet twice. */
    if (is_loopback ? !is_outgoing : is_outgoing && packet->arrived_by)
        return 0;
    __u32 protocol, start;
    bool is_for_docker = false;
    __u16 ether_type = __builtin_bswap16(packet->protocol);
    if (ether_type == 0x0800) {
        if (word_at(packet, 4) & 0x1fff) /* a later fragment */
            return 0;
        start = 4 * (word_at(packet, 0) >> 24 & 0xf);
        protocol = word_at(packet, 8) >> 16 & 0xff;
        is_for_docker = is_loopback && word_at(packet, 16) == DOCKERS_RESOLVER;
    } else if (ether_type == 0x86dd) {
        start = 40;
        protocol = word_at(packet, 4) >> 8 & 0xff;
        if (protocol == PROTOCOL_FRAGMENT) {
            __u32 fragment = word_at(packet, start);
            if (fragment & 0xfff8)
                return 0;
            protocol = fragment >> 24;
            start += 8;
        }
    } else {
        return 0;
    }

    __u32 first = word_at(packet, start);
    bool is_incoming = is_loopback || !is_outgoing;
    if (protocol == PROTOCOL_ICMP || protocol == PROTOCOL_ICMPV6)
        return is_incoming &&
                       first >> 24 == (protocol == PROTOCOL_ICMP ? UNREACHABLE : UNREACHABLE_V6)
                   ? WHOLE_PACKET
                   : 0;
    if (protocol != PROTOCOL_UDP && protocol != PROTOCOL_TCP)
        return 0;
    if (is_for_docker || (is_outgoing && (first & 0xffff) == NAME_SERVICE) ||
        (is_incoming && first >> 16 == NAME_SERVICE))
        return WHOLE_PACKET;
    /* A rule may have redirected it to another port, as a service mesh's does. */
    return is_loopback && protocol == PROTOCOL_UDP && looks_like_query(packet, start + 8)
               ? WHOLE_PACKET
               : 0;
}
