#include "kernel/net/packet.h"

#include <linux/if_ether.h>

enum {
    ARP_SIZE = 28,
    IPV4_SIZE = 20,
    IPV6_SIZE = 40,
    EXTENSION_UNIT = 8,
    TCP_SIZE = 20,
    UDP_SIZE = 8,
    ICMP_SIZE = 8,
};

/* What is left of the packet. */
struct rest {
    const uint8_t *bytes;
    size_t length;
};

static uint16_t read_16(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

static uint32_t read_32(const uint8_t *bytes)
{
    return (uint32_t)read_16(bytes) << 16 | read_16(bytes + 2);
}

static void skip(struct packet_headers *headers, struct rest *rest, size_t size)
{
    headers->payload_length -= MIN(size, headers->payload_length);
    size = MIN(size, rest->length);
    rest->bytes += size;
    rest->length -= size;
}

static void keep_payload(struct packet_headers *headers, struct rest rest)
{
    headers->payload = rest.bytes;
    /* Ethernet pads a short frame. */
    headers->captured_length = MIN(rest.length, headers->payload_length);
}

static void decode_transport(struct packet_headers *headers, struct rest rest)
{
    const uint8_t *bytes = rest.bytes;
    int icmp = headers->source.address.family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6;
    if (headers->protocol == icmp && rest.length >= ICMP_SIZE) {
        headers->kind = PACKET_ICMP;
        headers->type = bytes[0];
        headers->code = bytes[1];
        skip(headers, &rest, ICMP_SIZE);
        keep_payload(headers, rest);
        return;
    }
    if (headers->protocol == IPPROTO_UDP && rest.length >= UDP_SIZE) {
        headers->kind = PACKET_UDP;
        skip(headers, &rest, UDP_SIZE);
    } else if (headers->protocol == IPPROTO_TCP && rest.length >= TCP_SIZE) {
        headers->kind = PACKET_TCP;
        headers->sequence = read_32(bytes + 4);
        headers->acknowledged = read_32(bytes + 8);
        headers->flags = bytes[13];
        headers->window = read_16(bytes + 14);
        skip(headers, &rest, 4 * (bytes[12] >> 4));
    } else {
        return;
    }
    keep_payload(headers, rest);
    headers->source.port = read_16(bytes);
    headers->destination.port = read_16(bytes + 2);
}

static void decode_ipv4(struct packet_headers *headers, struct rest rest)
{
    const uint8_t *bytes = rest.bytes;
    size_t size = 4 * (bytes[0] & 0xf);
    uint16_t fragment = read_16(bytes + 6);
    headers->kind = PACKET_IP;
    headers->protocol = bytes[9];
    headers->is_fragment = fragment & 0x3fff;
    headers->source.address = address_of(AF_INET, bytes + 12);
    headers->destination.address = address_of(AF_INET, bytes + 16);
    /* A segment that offload has made larger than 64 KiB has 0 for its length. */
    headers->payload_length = read_16(bytes + 2) ?: headers->payload_length;
    skip(headers, &rest, size);
    if (size >= IPV4_SIZE && !(fragment & 0x1fff))
        decode_transport(headers, rest);
}

static bool is_extension(int protocol)
{
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
           protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_FRAGMENT;
}

static void decode_ipv6(struct packet_headers *headers, struct rest rest)
{
    const uint8_t *bytes = rest.bytes;
    headers->kind = PACKET_IP;
    headers->protocol = bytes[6];
    headers->source.address = address_of(AF_INET6, bytes + 8);
    headers->destination.address = address_of(AF_INET6, bytes + 24);
    skip(headers, &rest, IPV6_SIZE);
    headers->payload_length = read_16(bytes + 4) ?: headers->payload_length;
    while (is_extension(headers->protocol) && rest.length >= EXTENSION_UNIT) {
        bool is_fragment = headers->protocol == IPPROTO_FRAGMENT;
        bool is_later = is_fragment && read_16(rest.bytes + 2) >> 3;
        headers->is_fragment |= is_fragment;
        headers->protocol = rest.bytes[0];
        skip(headers, &rest, EXTENSION_UNIT * (is_fragment ? 1 : rest.bytes[1] + 1));
        if (is_later)
            return;
    }
    decode_transport(headers, rest);
}

struct packet_headers packet_decode(uint16_t ether_type, const uint8_t *bytes, size_t length,
                                    size_t whole_length)
{
    struct packet_headers headers = {.payload_length = whole_length};
    if (ether_type == ETH_P_IP && length >= IPV4_SIZE) {
        decode_ipv4(&headers, (struct rest){bytes, length});
    } else if (ether_type == ETH_P_IPV6 && length >= IPV6_SIZE) {
        decode_ipv6(&headers, (struct rest){bytes, length});
    } else if (ether_type == ETH_P_ARP && length >= ARP_SIZE && bytes[4] == ETH_ALEN &&
               bytes[5] == 4) {
        headers.kind = PACKET_ARP;
        headers.type = read_16(bytes + 6);
        headers.source.address = address_of(AF_INET, bytes + 14);
        headers.destination.address = address_of(AF_INET, bytes + 24);
    }
    return headers;
}

struct address_text packet_tcp_flags(uint8_t flags)
{
    static const char letters[] = "FSRP.UEW";
    struct address_text result = {""};
    for (size_t bit = 0, length = 0; letters[bit]; bit++)
        if (flags >> bit & 1)
            result.text[length++] = letters[bit];
    return result;
}

const char *packet_icmp_name(const struct packet_headers *headers)
{
    enum {
        ANY = -1
    };
    static const struct {
        int family, type, code;
        const char *name;
    } names[] = {
        {AF_INET, 0, ANY, "echo reply"},
        {AF_INET, 3, 0, "network unreachable"},
        {AF_INET, 3, 1, "host unreachable"},
        {AF_INET, 3, 3, "port unreachable"},
        {AF_INET, 3, 4, "fragmentation needed"},
        {AF_INET, 3, 13, "prohibited"},
        {AF_INET, 5, ANY, "redirect"},
        {AF_INET, 8, ANY, "echo request"},
        {AF_INET, 11, ANY, "time exceeded"},
        {AF_INET6, 1, 0, "network unreachable"},
        {AF_INET6, 1, 1, "prohibited"},
        {AF_INET6, 1, 3, "host unreachable"},
        {AF_INET6, 1, 4, "port unreachable"},
        {AF_INET6, 2, ANY, "packet too big"},
        {AF_INET6, 3, ANY, "time exceeded"},
        {AF_INET6, 128, ANY, "echo request"},
        {AF_INET6, 129, ANY, "echo reply"},
        {AF_INET6, 133, ANY, "router solicitation"},
        {AF_INET6, 134, ANY, "router advertisement"},
        {AF_INET6, 135, ANY, "neighbour solicitation"},
        {AF_INET6, 136, ANY, "neighbour advertisement"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (names[i].family == headers->source.address.family && names[i].type == headers->type &&
            (names[i].code == ANY || names[i].code == headers->code))
            return names[i].name;
    return NULL;
}
