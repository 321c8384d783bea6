#include "trace/probes/dns/lookups.h"

#include <linux/if_ether.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "kernel/net/dns_message.h"

#define OVERDUE_KEPT_USEC (30 * USEC_PER_SEC)

enum {
    ICMP_UNREACHABLE = 3,
    ICMP_NEEDS_FRAGMENTING = 4,
    ICMPV6_UNREACHABLE = 1,
};

struct lookup {
    TAILQ_ENTRY(lookup) by_age;
    LIST_ENTRY(lookup) in_bucket;
    struct endpoint client, server;
    char *name;
    uint16_t id, type;
    uint64_t sent_usec;
    unsigned tries;
    int interface;
    bool is_tcp, is_loopback, is_overdue;
    bool is_guess; /* to another port, so it is DNS only if a reply comes from port 53 */
};

void dns_lookups_open(struct dns_lookups *lookups)
{
    TAILQ_INIT(&lookups->waiting);
    TAILQ_INIT(&lookups->overdue);
}

static struct lookup_bucket *bucket_of(struct dns_lookups *lookups, const struct endpoint *client,
                                       uint16_t id)
{
    return &lookups->buckets[(client->port * 31 + id) % LOOKUP_BUCKETS];
}

static void forget(struct dns_lookups *lookups, struct lookup *lookup)
{
    struct lookup_queue *queue = lookup->is_overdue ? &lookups->overdue : &lookups->waiting;
    TAILQ_REMOVE(queue, lookup, by_age);
    LIST_REMOVE(lookup, in_bucket);
    lookups->count--;
    free(lookup->name);
    free(lookup);
}

/*
 * musl asks all its servers at once, with one id from one port. On loopback a rule may have changed
 * the server's address, and the reply then has the one that the client used.
 */
static struct lookup *find(struct dns_lookups *lookups, const struct endpoint *client,
                           const struct endpoint *server, bool is_tcp,
                           const struct dns_message *message)
{
    struct lookup *lookup, *redirected = NULL;
    LIST_FOREACH(lookup, bucket_of(lookups, client, message->id), in_bucket)
    {
        /* A server that refuses a query need not repeat it. */
        if (lookup->id != message->id || lookup->is_tcp != is_tcp ||
            !endpoint_equal(&lookup->client, client) ||
            (message->name &&
             (lookup->type != message->type || strcasecmp(lookup->name, message->name) != 0)))
            continue;
        if (memcmp(&lookup->server.address, &server->address, sizeof(server->address)) == 0)
            return lookup;
        if (lookup->is_loopback && message->is_reply)
            redirected = lookup;
    }
    return redirected;
}

static struct dns_event event_of(const struct lookup *lookup, enum dns_ending ending,
                                 uint64_t now_usec)
{
    return (struct dns_event){
        .base.time_usec = now_usec,
        .name = *lookup->name ? lookup->name : ".",
        .type = lookup->type,
        .client = lookup->client,
        .server = lookup->server,
        .is_tcp = lookup->is_tcp,
        .ending = ending,
        .waited_usec = now_usec - MIN(now_usec, lookup->sent_usec),
        .tries = lookup->tries,
        .is_late = lookup->is_overdue && !lookup->is_guess,
    };
}

static void report_silence(struct dns_lookups *lookups, const struct lookup *lookup,
                           enum dns_ending ending, uint64_t now_usec)
{
    bool may_be_missed = lookups->gap_usec >= lookup->sent_usec;
    struct dns_event event = event_of(lookup, may_be_missed ? DNS_ANSWER_LOST : ending, now_usec);
    if (!lookup->is_guess)
        lookups->report(lookups->context, &event);
}

/* NULL if it is no lookup, or there is no room. */
static struct lookup *take_query(struct dns_lookups *lookups, const struct dns_packet *packet,
                                 const struct dns_message *query)
{
    const struct packet_headers *headers = &packet->headers;
    bool is_tcp = headers->kind == PACKET_TCP;
    if (!query->name || query->opcode || query->is_reply)
        return NULL;
    struct lookup *lookup = find(lookups, &headers->source, &headers->destination, is_tcp, query);
    if (lookup && !lookup->is_overdue) {
        /* A bridge, a bond or a VLAN shows the same packet on a second interface. */
        lookup->tries += lookup->interface == packet->interface;
        return lookup;
    }
    if (!lookup && lookups->count == LOOKUPS_MAX)
        lookup = TAILQ_FIRST(&lookups->overdue);
    if (lookup)
        forget(lookups, lookup);
    if (lookups->count == LOOKUPS_MAX) {
        lookups->lost++;
        return NULL;
    }
    lookup = xcalloc(1, sizeof(*lookup));
    *lookup = (struct lookup){
        .client = headers->source,
        .server = {headers->destination.address, DNS_PORT},
        .name = xstrdup(query->name),
        .id = query->id,
        .type = query->type,
        .sent_usec = packet->time_usec,
        .tries = 1,
        .interface = packet->interface,
        .is_tcp = is_tcp,
        .is_loopback = packet->is_loopback,
        .is_guess = headers->destination.port != DNS_PORT &&
                    !dns_is_dockers_resolver(&headers->destination.address),
    };
    TAILQ_INSERT_TAIL(&lookups->waiting, lookup, by_age);
    struct lookup_bucket *bucket = bucket_of(lookups, &lookup->client, lookup->id);
    LIST_INSERT_HEAD(bucket, lookup, in_bucket);
    lookups->count++;
    return lookup;
}

static void take_reply(struct dns_lookups *lookups, const struct dns_packet *packet,
                       const struct dns_message *reply)
{
    const struct packet_headers *headers = &packet->headers;
    struct lookup *lookup =
        find(lookups, &headers->destination, &headers->source, headers->kind == PACKET_TCP, reply);
    if (!lookup)
        return;
    struct dns_event event = event_of(lookup, DNS_WAS_ANSWERED, packet->time_usec);
    event.server = headers->source;
    event.rcode = reply->rcode;
    event.is_truncated = reply->is_truncated;
    event.lacks_answers = reply->count < reply->answers;
    VEC_FOREACH (record, reply) {
        struct buffer text = {0};
        if (record->address.family) {
            VEC_PUSH(&event.addresses, record->address);
            buffer_add_text(&text, address_format(&record->address).text);
        } else {
            dns_record_format(&text, record, "");
        }
        VEC_PUSH(&event.answers, buffer_take(&text));
    }
    lookups->report(lookups->context, &event);
    string_list_free(&event.answers);
    VEC_FREE(&event.addresses);
    forget(lookups, lookup);
}

/* Returns whether it could be read. */
static bool take_message(struct dns_lookups *lookups, const struct dns_packet *packet,
                         const uint8_t *bytes, size_t length)
{
    AUTO(dns_message_free) struct dns_message message = {0};
    if (!dns_message_read(bytes, length, &message))
        return false;
    if (!message.is_reply && packet->is_outgoing)
        take_query(lookups, packet, &message);
    else if (message.is_reply && (packet->is_loopback || !packet->is_outgoing))
        take_reply(lookups, packet, &message);
    return message.name || message.questions == 0;
}

static void take_segment(struct dns_lookups *lookups, const struct dns_packet *packet)
{
    bool has_gap = false;
    struct dns_stream *stream = dns_streams_add(&lookups->streams, &packet->headers, &has_gap);
    size_t length = 0;
    for (const uint8_t *bytes; (bytes = dns_stream_next(stream, &length));)
        has_gap |= !take_message(lookups, packet, bytes, length);
    if (has_gap)
        lookups->gap_usec = MAX(lookups->gap_usec, packet->time_usec);
}

/* An ICMP error quotes the start of the packet that caused it. */
static void take_error(struct dns_lookups *lookups, const struct dns_packet *packet)
{
    const struct packet_headers *icmp = &packet->headers;
    bool is_v4 = icmp->source.address.family == AF_INET;
    if (is_v4 ? icmp->type != ICMP_UNREACHABLE || icmp->code == ICMP_NEEDS_FRAGMENTING
              : icmp->type != ICMPV6_UNREACHABLE)
        return;
    struct dns_packet quoted = *packet;
    quoted.headers = packet_decode(is_v4 ? ETH_P_IP : ETH_P_IPV6, icmp->payload,
                                   icmp->captured_length, icmp->captured_length);
    AUTO(dns_message_free) struct dns_message query = {0};
    if (quoted.headers.kind != PACKET_UDP || !dns_packet_read(&quoted.headers, &query))
        return;
    struct lookup *lookup =
        find(lookups, &quoted.headers.source, &quoted.headers.destination, false, &query);
    /* A query for a neighbour that does not answer ARP never reaches an interface. */
    bool was_never_sent = !lookup && packet->is_loopback;
    if (was_never_sent)
        lookup = take_query(lookups, &quoted, &query);
    if (!lookup)
        return;
    struct dns_event event = event_of(lookup, DNS_UNREACHED, packet->time_usec);
    event.tries = was_never_sent ? 0 : event.tries;
    event.icmp_error = packet_icmp_name(icmp);
    lookups->report(lookups->context, &event);
    forget(lookups, lookup);
}

void dns_lookups_add(struct dns_lookups *lookups, const struct dns_packet *packet)
{
    const struct packet_headers *headers = &packet->headers;
    dns_lookups_expire(lookups, packet->time_usec);
    if (headers->kind == PACKET_UDP)
        take_message(lookups, packet, headers->payload, headers->captured_length);
    else if (headers->kind == PACKET_TCP)
        take_segment(lookups, packet);
    else if (headers->kind == PACKET_ICMP)
        take_error(lookups, packet);
}

uint64_t dns_lookups_expire(struct dns_lookups *lookups, uint64_t now_usec)
{
    struct lookup *lookup = TAILQ_FIRST(&lookups->overdue);
    while (lookup && lookup->sent_usec + lookups->patience_usec + OVERDUE_KEPT_USEC <= now_usec) {
        struct lookup *next = TAILQ_NEXT(lookup, by_age);
        forget(lookups, lookup);
        lookup = next;
    }
    while ((lookup = TAILQ_FIRST(&lookups->waiting))) {
        uint64_t due_usec = lookup->sent_usec + lookups->patience_usec;
        if (due_usec > now_usec)
            return due_usec;
        report_silence(lookups, lookup, DNS_NO_ANSWER, due_usec);
        TAILQ_REMOVE(&lookups->waiting, lookup, by_age);
        TAILQ_INSERT_TAIL(&lookups->overdue, lookup, by_age);
        lookup->is_overdue = true;
    }
    return NO_DEADLINE;
}

void dns_lookups_finish(struct dns_lookups *lookups, uint64_t now_usec)
{
    dns_lookups_expire(lookups, now_usec);
    const struct lookup *lookup;
    TAILQ_FOREACH(lookup, &lookups->waiting, by_age)
    report_silence(lookups, lookup, DNS_STILL_OPEN, now_usec);
}

void dns_lookups_close(struct dns_lookups *lookups)
{
    for (size_t i = 0; i < LOOKUP_BUCKETS; i++) {
        for (struct lookup *lookup = LIST_FIRST(&lookups->buckets[i]), *next; lookup;
             lookup = next) {
            next = LIST_NEXT(lookup, in_bucket);
            forget(lookups, lookup);
        }
    }
    dns_streams_free(&lookups->streams);
}
