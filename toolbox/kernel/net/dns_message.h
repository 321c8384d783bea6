/* A DNS message that was seen on the wire, as far as it is there. Any bytes may be passed in. */
#pragma once

#include "base/buffer.h"
#include "base/units.h"
#include "kernel/net/packet.h"

enum {
    DNS_PORT = 53,
    DNS_LENGTH_SIZE = 2, /* before each message over TCP */
    DNS_ANSWERS_MAX = 256,
};

struct dns_record {
    uint16_t type;
    struct ip_address address; /* of an A or AAAA */
    char *name;                /* that it points to, or NULL */
    char *rest;                /* what tcpdump writes after those, or NULL */
};

/* Names have no last dot, so the root's is empty. Odd bytes in them are written \DDD. */
struct dns_message {
    uint16_t id, flags;
    uint16_t questions, answers, authorities, additionals; /* as its header counts them */
    bool is_reply, is_truncated;
    uint8_t opcode, rcode;
    char *name; /* of its first question; NULL if it has none that can be read */
    uint16_t type;
    VEC_OF(struct dns_record); /* the answers that could be read */
};

/* False if not even the header is there. */
bool dns_message_read(const uint8_t *bytes, size_t length, struct dns_message *message);
void dns_message_free(struct dns_message *message);

/* "SRV", "TYPE999"; "NXDOMAIN" */
struct short_text dns_record_type_name(uint16_t type);
struct short_text dns_rcode_name(uint8_t rcode);
/* "A 10.0.0.1", "MX mail.example 10". The dot, which may be "", follows a name. */
void dns_record_format(struct buffer *out, const struct dns_record *record, const char *dot);
/* In tcpdump's words: "4660+ A? db.example.", "4660 1/0/0 A 10.0.0.1". It is not escaped. */
void dns_message_format(struct buffer *out, const struct dns_message *message);

/* 127.0.0.11, whose queries have had their port rewritten by the time that they can be seen. */
bool dns_is_dockers_resolver(const struct ip_address *address);
/* Reads the message that a packet to or from a name server starts with, if it does. */
bool dns_packet_read(const struct packet_headers *headers, struct dns_message *message);
