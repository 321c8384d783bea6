/* What came of the connections that it opened and the names that it looked up, in the window. */
#pragma once

#include "base/units.h"
#include "evidence/peers.h"

/* clang-format off */
/* The counts are those of trace/probes/tcp/outcomes.h. */
#define DESTINATION_FIELDS(F) \
    F(TEXT, address) \
    F(GAUGE, port) \
    F(FLAG, is_udp) \
    F(GAUGE, pid) \
    F(TEXT, comm) \
    F(GAUGE, connected) \
    F(GAUGE, refused) \
    F(GAUGE, unreachable) \
    F(TEXT, error) /* "ENETUNREACH" */ \
    F(GAUGE, timed_out) \
    F(GAUGE, longest_wait_usec) \
    F(GAUGE, answered) \
    F(GAUGE, closed) \
    F(GAUGE, probes) \
    F(GAUGE, reset) \
    F(GAUGE, abandoned)
DEFINE_STRUCT(destination_facts, DESTINATION_FIELDS)

#define NAME_SERVER_FIELDS(F) \
    F(TEXT, address) \
    F(GAUGE, queries) \
    F(GAUGE, answered) \
    F(GAUGE, slow) /* of those, the ones that took DNS_SLOW_USEC */ \
    F(GAUGE, slowest_usec) \
    F(GAUGE, unanswered) /* after DNS_SILENCE_USEC */ \
    F(GAUGE, pending) /* for less than that, when the window ended */ \
    F(GAUGE, unreached) \
    F(TEXT, icmp_error) \
    F(TEXT, name) /* of a query that was slow or not answered */ \
    F(FLAG, ignores_only_aaaa)
DEFINE_STRUCT(name_server_facts, NAME_SERVER_FIELDS)

/* A name as the program gave it, with all the forms that the search list made of it. */
#define LOOKUP_FIELDS(F) \
    F(TEXT, name) \
    F(TEXT, found_as) /* the form that had an address, or NULL */ \
    F(TEXT, failure) /* "NXDOMAIN", "SERVFAIL", or "NODATA" for a name with no address */ \
    F(TEXT, server) \
    F(GAUGE, lookups) \
    F(GAUGE, failed_forms) \
    F(GAUGE, failed_queries) \
    F(FLAG, is_unfinished) /* a later form may yet be answered */ \
    F(OBJECT, namesake, peer_facts, .is_optional = true) /* the container of that name */
DEFINE_STRUCT(lookup_facts, LOOKUP_FIELDS)

#define ADDRESS_NAME_FIELDS(F) \
    F(TEXT, address) \
    F(TEXT, name)
DEFINE_STRUCT(address_name, ADDRESS_NAME_FIELDS)

#define OUTGOING_FIELDS(F) \
    F(PROBLEM, connects_problem) \
    F(LIST, destinations, destination_facts, .is_incidental = true) /* the worst first */ \
    F(GAUGE, destinations_left_out, .is_incidental = true) \
    F(PROBLEM, lookups_problem) \
    F(LIST, name_servers, name_server_facts, .is_incidental = true) \
    F(LIST, lookups, lookup_facts, .is_incidental = true) /* that had a failure, the worst first */ \
    F(GAUGE, lookups_left_out, .is_incidental = true) \
    F(LIST, names, address_name, .is_incidental = true) /* from the first answers */ \
    F(LIST, peers, peer_facts, .is_incidental = true) \
    /* From resolv.conf, which is read only if a lookup went badly. */ \
    F(TEXT, search, .is_incidental = true) \
    F(GAUGE, ndots, .is_incidental = true)
DEFINE_STRUCT(outgoing_evidence, OUTGOING_FIELDS)
/* clang-format on */

enum {
    NAME_SERVICE_PORT = 53
};

#define DNS_SLOW_USEC (400 * USEC_PER_MSEC)
#define DNS_SILENCE_USEC USEC_PER_SEC

extern const struct evidence_kind evidence_outgoing;
extern const struct evidence_kind evidence_connects, evidence_lookups; /* its two parts */

/* The name that gave this address; NULL if none did. */
const char *outgoing_name_of(const struct outgoing_evidence *evidence, const char *address);
