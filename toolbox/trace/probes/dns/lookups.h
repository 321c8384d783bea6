/* Pairs the queries of one network with their replies. It makes no system call. */
#pragma once

#include <sys/queue.h>

#include "trace/probes/dns/dns.h"
#include "trace/probes/dns/streams.h"

enum {
    LOOKUPS_MAX = 4096,
    LOOKUP_BUCKETS = 256,
};

struct dns_packet {
    struct packet_headers headers;
    uint64_t time_usec;
    int interface;
    bool is_outgoing;
    bool is_loopback; /* and so incoming too */
};

/* The caller sets the first three and calls dns_lookups_open(). It must not move after that. */
struct dns_lookups {
    uint64_t patience_usec;
    /* The event lacks its network and container. */
    void (*report)(void *context, struct dns_event *event);
    void *context;

    uint64_t lost;     /* queries that found the table full */
    uint64_t gap_usec; /* packets were missed until then; the caller may raise it */

    /* Oldest first. The overdue have been reported, and are kept for an answer that comes late. */
    TAILQ_HEAD(lookup_queue, lookup) waiting, overdue;
    LIST_HEAD(lookup_bucket, lookup) buckets[LOOKUP_BUCKETS];
    size_t count;
    struct dns_streams streams;
};

void dns_lookups_open(struct dns_lookups *lookups);
void dns_lookups_add(struct dns_lookups *lookups, const struct dns_packet *packet);
/* Every packet until then must have been added. Returns when the next is due, or NO_DEADLINE. */
uint64_t dns_lookups_expire(struct dns_lookups *lookups, uint64_t now_usec);
/* Reports those that still wait. */
void dns_lookups_finish(struct dns_lookups *lookups, uint64_t now_usec);
void dns_lookups_close(struct dns_lookups *lookups);
