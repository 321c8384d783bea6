/* resolv.conf and hosts, read as glibc reads them. */
#pragma once

#include <net/if.h>

#include "kernel/net/address.h"

enum {
    DNS_PORT = 53,
    NAME_SERVERS_MAX = 3, /* glibc and musl ignore the rest */
    SEARCH_DOMAINS_MAX = 256,
};

struct name_server {
    struct endpoint endpoint;
    char interface[IF_NAMESIZE]; /* of a link-local address, or empty */
};

struct resolver_settings {
    struct name_server servers[NAME_SERVERS_MAX];
    size_t server_count; /* at least 1: with none named, it is 127.0.0.1 */
    struct string_list search;
    unsigned ndots;
    unsigned attempts;
    uint64_t timeout_usec;
    bool uses_tcp;
    /* glibc takes the CR of a CRLF for part of the word before it. musl and Go do not. */
    struct name_server lost_server; /* the first that it ignores for that reason, or zeroed */
    bool has_spoiled_domain;
};

/* Cuts the text in place. -E2BIG for too many search domains. Free the settings either way. */
int resolver_settings_parse(char *text, struct resolver_settings *settings);
void resolver_settings_free(struct resolver_settings *settings);

/* Adds the names that a lookup asks for, in order, each without a final dot. */
void resolver_candidates(const struct resolver_settings *settings, const char *name,
                         struct string_list *candidates);

/* Adds each address that a hosts file gives the name. */
void hosts_find_addresses(const char *text, const char *name, struct address_list *addresses);
/* The first name on the first line that has this one, for the caller to free; or NULL. */
char *hosts_find_full_name(const char *text, const char *name);
/* The first name that it gives the address, for the caller to free; or NULL. */
char *hosts_find_name(const char *text, const struct ip_address *address);
