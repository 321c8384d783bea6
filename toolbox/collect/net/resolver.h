/*
 * Looking a name up as a target's own programs would: in its hosts file, then through its
 * resolv.conf and from its network namespace. Applets declare RESOLVER_NAMESPACES.
 */
#pragma once

#include <sched.h>

#include "container/target.h"
#include "kernel/net/dns.h"

#define RESOLVER_NAMESPACES (CLONE_NEWNET | CLONE_NEWUTS)
#define HOSTS_FILE_MAX (64 * MIB)

/* A zeroed one is closed. */
struct resolver {
    const struct target *target;
    struct resolver_settings settings;
    bool has_settings_file;
    struct buffer hosts;
    /* If set, it hears of each query as that ends. */
    void (*report)(const struct dns_query *query, void *context);
    void *context;
};

/* A file that is missing gives the defaults; one that cannot be read is an error. */
int resolver_open(const struct target *target, struct resolver *resolver, struct error *err);
/* The same from the two files alone, with no search domain taken from its host name. */
int resolver_read_files(const struct target *target, struct resolver *resolver, struct error *err);
void resolver_close(struct resolver *resolver);

struct lookup {
    enum dns_outcome outcome;
    bool is_from_hosts;
    char *name; /* the one that had the answer, or the answer for an address */
    struct address_list addresses;
    size_t query_count;
};

/* These fail only if they cannot ask; the outcome says whether there was an answer. */
int resolver_find_addresses(const struct resolver *resolver, const char *name,
                            struct lookup *lookup, struct error *err);
int resolver_find_name(const struct resolver *resolver, const struct ip_address *address,
                       struct lookup *lookup, struct error *err);
void lookup_free(struct lookup *lookup);

/* Where to connect for an address, one with a %zone, or a name. */
struct destination {
    struct address_list addresses; /* to be tried in turn */
    unsigned interface;
};

/* A name that does not resolve is STATUS_FAILED. */
int target_find_destination(const struct target *target, const char *host,
                            struct destination *destination, struct error *err);
void destination_free(struct destination *destination);
