/* Questions to one name server, from the caller's network namespace, through c-ares. */
#pragma once

#include "kernel/net/resolver_files.h"

enum dns_type {
    DNS_A = 1,
    DNS_PTR = 12,
    DNS_AAAA = 28,
};

/* From the most telling to the least. Up to DNS_BAD_NAME, no other server need be asked. */
enum dns_outcome {
    DNS_ANSWERED,
    DNS_NO_DATA, /* the name exists, without a record of this type */
    DNS_NO_SUCH_NAME,
    DNS_BAD_NAME, /* too long or malformed, and so never sent */
    DNS_SERVER_FAILED,
    DNS_REFUSED,
    DNS_BAD_REPLY,
    DNS_TIMED_OUT,
    DNS_UNREACHABLE,
};

struct dns_query {
    const char *name;
    enum dns_type type;
    const struct name_server *server;

    enum dns_outcome outcome;
    uint64_t elapsed_usec;
    struct address_list addresses;
    char *other_name; /* where its CNAMEs led, or a PTR's answer; else NULL */
};

/* Asks once, and fills in the outcome. A truncated reply is retried over TCP. */
int dns_ask(struct dns_query *query, const struct resolver_settings *settings);
/* Takes the addresses and the other name from a reply to the query. */
enum dns_outcome dns_read_reply(struct dns_query *query, const unsigned char *reply, int length);
void dns_query_free(struct dns_query *query);

/* "A"; "NXDOMAIN", "timeout" */
const char *dns_type_name(enum dns_type type);
const char *dns_outcome_name(enum dns_outcome outcome);
/* "4.3.2.1.in-addr.arpa", for the caller to free. */
char *dns_reverse_name(const struct ip_address *address);
