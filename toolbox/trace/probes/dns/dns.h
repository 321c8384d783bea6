/*
 * DNS lookups, from a packet socket in each wanted network. Its settings may be NULL. The applet
 * needs CAP_NET_RAW and must allow CLONE_NEWNET. A packet belongs to no task, so an event has no
 * process.
 */
#pragma once

#include "base/text.h"
#include "kernel/net/address.h"
#include "trace/probe.h"

/* As long as glibc, musl and Go wait. */
#define DNS_PATIENCE_USEC (5 * USEC_PER_SEC)

struct dns_settings {
    uint64_t patience_usec; /* 0 for the default */
};

enum dns_ending {
    DNS_WAS_ANSWERED,
    DNS_NO_ANSWER,   /* within the time that a resolver waits */
    DNS_UNREACHED,   /* an ICMP error came in place of an answer */
    DNS_STILL_OPEN,  /* the trace or the container ended while it was young */
    DNS_ANSWER_LOST, /* packets were lost meanwhile, and its answer may be one of them */
};

/* One query, reported when it ends. The time is that of the end. */
struct dns_event {
    struct trace_event base;
    uint64_t network_id;
    const char *name; /* without the last dot */
    uint16_t type;
    struct endpoint client, server;
    bool is_tcp;
    enum dns_ending ending;
    uint64_t waited_usec;   /* the latency, if it was answered */
    unsigned tries;         /* 0 if it was not seen to leave, and then the wait is unknown */
    bool is_late;           /* it has been reported before, as having no answer */
    const char *icmp_error; /* "port unreachable", or NULL */

    uint16_t rcode;
    bool is_truncated;             /* by the server, so that the client asks again over TCP */
    bool lacks_answers;            /* not all of them could be read */
    struct string_list answers;    /* "10.0.0.1", "CNAME example.org" */
    struct address_list addresses; /* the A and AAAA answers */
};

extern const struct probe dns_probe;

/* Reports the answers that have arrived by now. Harmless if the probe could not start. */
void dns_probe_catch_up(struct probe_run *run);
/* Whether a trace of every container leaves out some, which are in the host's network. */
bool dns_probe_skips_hosts_network(const struct probe_run *run);
