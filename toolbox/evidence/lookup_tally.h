/* Totals a trace's DNS queries by server and by name, in bounded memory. */
#pragma once

#include "base/intern.h"
#include "evidence/outgoing.h"

struct dns_event;

/* The queries for the addresses of one name, as it was on the wire. */
struct asked_name {
    uint64_t found, failed;
    uint64_t failed_for_ipv4;
    bool is_open;
    uint8_t rcode; /* of a failure; the server's own goes before "no such name" */
    struct ip_address server;
};

/* A zeroed one is empty. */
struct lookup_tally {
    struct {
        VEC_OF(struct name_server_facts);
    } servers;
    struct intern_pool names;  /* in lower case */
    VEC_OF(struct asked_name); /* by the number of that */
    struct intern_pool addresses;
    struct {
        VEC_OF(uint32_t);
    } name_of_address; /* by the number of that */
    bool is_full;
};

void lookup_tally_add(struct lookup_tally *tally, const struct dns_event *event);
void lookup_tally_free(struct lookup_tally *tally);

/* Adds to evidence->lookups, in which the forms of a name are one entry again. */
void lookup_tally_group(const struct lookup_tally *tally, const struct string_list *search,
                        struct outgoing_evidence *evidence);
/* Fills in all that the evidence has on lookups. */
void lookup_tally_conclude(const struct lookup_tally *tally, bool has_lost_packets,
                           struct following *following, struct outgoing_evidence *evidence);
