/* Reads a packet's flow from its headers. A packet can be freed before it has any. */
#pragma once

#include "bpf/network.h"
#include "trace/probes/drops/records.h"

enum {
    ETHERTYPE_IPV4 = 0x0800,
    ETHERTYPE_IPV6 = 0x86dd,
    IPV4_OFFSET_MASK = 0x1fff,
    IPV6_OFFSET_MASK = 0xfff8,
    IPV6_HOP_OPTIONS = 0,
    IPV6_ROUTING = 43,
    IPV6_FRAGMENT = 44,
    IPV6_DESTINATION_OPTIONS = 60,
    IPV6_EXTENSIONS_MAX = 4,
    TCP_FLAG_SYN = 0x02,
};

struct wire_ipv4 {
    __u8 version_and_words, service;
    __u16 length, id, fragment;
    __u8 hops, protocol;
    __u16 checksum;
    __u8 source[4], destination[4];
};

struct wire_ipv6 {
    __u8 version, label[3];
    __u16 payload_length;
    __u8 next, hops;
    __u8 source[16], destination[16];
};

struct wire_extension {
    __u8 next, length;
    __u16 fragment;
};

struct wire_tcp {
    __u16 ports[2];
    __u32 sequence, acknowledged;
    __u8 words, flags;
};

/* Offsets from the start of the buffer. */
struct header_cursor {
    const unsigned char *head;
    __u32 at;
    __u32 buffer_end; /* of the linear part; what follows it is not the packet */
    __u32 packet_end; /* by the IP header; 0 if it is too long for that field */
};

static __always_inline bool peek(const struct header_cursor *cursor, void *header, __u32 size)
{
    __u32 end = cursor->at + size;
    return end <= cursor->buffer_end && (!cursor->packet_end || end <= cursor->packet_end) &&
           bpf_probe_read_kernel(header, size, cursor->head + cursor->at) == 0;
}

/* These two return whether the transport header is at the cursor. */
static __always_inline bool read_ipv4(struct header_cursor *cursor, struct drop_flow *flow)
{
    struct wire_ipv4 ip;
    if (!peek(cursor, &ip, sizeof(ip)) || ip.version_and_words < 0x45 ||
        ip.version_and_words > 0x4f)
        return false;
    flow->family = AF_INET;
    flow->protocol = ip.protocol;
    __builtin_memcpy(flow->source, ip.source, sizeof(ip.source));
    __builtin_memcpy(flow->destination, ip.destination, sizeof(ip.destination));
    cursor->packet_end = ip.length ? cursor->at + bpf_ntohs(ip.length) : 0;
    cursor->at += (ip.version_and_words & 0xf) * 4;
    return !(bpf_ntohs(ip.fragment) & IPV4_OFFSET_MASK);
}

static __always_inline bool read_ipv6(struct header_cursor *cursor, struct drop_flow *flow)
{
    struct wire_ipv6 ip;
    if (!peek(cursor, &ip, sizeof(ip)) || ip.version >> 4 != 6)
        return false;
    flow->family = AF_INET6;
    flow->protocol = ip.next;
    __builtin_memcpy(flow->source, ip.source, sizeof(ip.source));
    __builtin_memcpy(flow->destination, ip.destination, sizeof(ip.destination));
    cursor->at += sizeof(ip);
    cursor->packet_end = ip.payload_length ? cursor->at + bpf_ntohs(ip.payload_length) : 0;
#pragma unroll
    for (int i = 0; i < IPV6_EXTENSIONS_MAX; i++) {
        __u8 kind = flow->protocol;
        if (kind != IPV6_HOP_OPTIONS && kind != IPV6_ROUTING && kind != IPV6_FRAGMENT &&
            kind != IPV6_DESTINATION_OPTIONS)
            return true;
        struct wire_extension extension;
        if (!peek(cursor, &extension, sizeof(extension)))
            return false;
        flow->protocol = extension.next;
        if (kind == IPV6_FRAGMENT && bpf_ntohs(extension.fragment) & IPV6_OFFSET_MASK)
            return false;
        cursor->at += kind == IPV6_FRAGMENT ? 8 : (extension.length + 1) * 8;
    }
    return true;
}

static __always_inline void read_transport(const struct header_cursor *cursor, struct drop_key *key)
{
    __u8 protocol = key->flow.protocol;
    struct wire_tcp header;
    if (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6)
        key->flags |= DROP_IS_CONTROL;
    if ((protocol != IPPROTO_TCP && protocol != IPPROTO_UDP && protocol != IPPROTO_SCTP) ||
        !peek(cursor, header.ports, sizeof(header.ports)))
        return;
    key->flags |= DROP_HAS_PORTS;
    key->flow.source_port = bpf_ntohs(header.ports[0]);
    key->flow.destination_port = bpf_ntohs(header.ports[1]);
    if (protocol == IPPROTO_TCP && peek(cursor, &header, sizeof(header)) &&
        !(header.flags & TCP_FLAG_SYN) &&
        cursor->at + (header.words >> 4) * 4 == cursor->packet_end)
        key->flags |= DROP_IS_CONTROL;
}

static __always_inline void read_flow(struct sk_buff *packet, struct drop_key *key)
{
    struct header_cursor cursor = {.head = BPF_CORE_READ(packet, head),
                                   .at = BPF_CORE_READ(packet, network_header),
                                   .buffer_end = BPF_CORE_READ(packet, tail)};
    key->flow.ethertype = bpf_ntohs(BPF_CORE_READ(packet, protocol));
    /* The offset is 0 until it is set, and the bytes there are those of some earlier packet. */
    if (cursor.at == 0)
        return;
    if (key->flow.ethertype == ETHERTYPE_IPV4
            ? read_ipv4(&cursor, &key->flow)
            : key->flow.ethertype == ETHERTYPE_IPV6 && read_ipv6(&cursor, &key->flow))
        read_transport(&cursor, key);
}
