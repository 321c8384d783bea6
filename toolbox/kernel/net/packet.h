/* The headers of a captured packet, as far as they are there. */
#pragma once

#include "kernel/net/address.h"

enum packet_kind {
    PACKET_UNKNOWN, /* not IP or ARP, or cut off before its addresses */
    PACKET_ARP,
    PACKET_IP, /* another protocol, a later fragment, or cut off before its ports */
    PACKET_ICMP,
    PACKET_UDP,
    PACKET_TCP,
};

struct packet_headers {
    enum packet_kind kind;
    struct endpoint source, destination;
    uint8_t protocol;
    bool is_fragment;
    uint32_t payload_length; /* after the last header that was read, whether captured or not */
    const uint8_t *payload;  /* of ICMP, UDP and TCP, within the bytes that were decoded */
    size_t captured_length;  /* of the payload */
    uint16_t type;           /* ICMP's, or ARP's operation */
    uint8_t code;
    uint8_t flags; /* TCP's, as are the rest */
    uint16_t window;
    uint32_t sequence, acknowledged;
};

/* The bytes start after the link's header, and `whole_length` includes those not captured. */
struct packet_headers packet_decode(uint16_t ether_type, const uint8_t *bytes, size_t length,
                                    size_t whole_length);

/* As tcpdump writes them: "S." is SYN and ACK. */
struct address_text packet_tcp_flags(uint8_t flags);
/* "echo request", "port unreachable"; NULL for a rare one. */
const char *packet_icmp_name(const struct packet_headers *headers);
