/* IP addresses and prefixes as numbers and as text. Nothing here looks a name up. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/vec.h"

/* A zeroed one is no address. Bytes that the family does not use are zero. */
struct ip_address {
    uint8_t family;
    uint8_t bytes[16];
};

struct address_list {
    VEC_OF(struct ip_address);
};

struct ip_prefix {
    struct ip_address address;
    uint8_t bits;
};

struct endpoint {
    struct ip_address address;
    uint32_t port;
};

/* Returned by value, like struct short_text. */
struct address_text {
    char text[INET6_ADDRSTRLEN + 16];
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* In bytes: 4, 16, or 0 for any other family. */
size_t address_size(int family);
struct ip_address address_of(int family, const void *bytes);
bool address_is_wildcard(const struct ip_address *address);
bool address_is_loopback(const struct ip_address *address);
/* ::ffff:a.b.c.d becomes a.b.c.d; any other address stays as it is. */
struct ip_address address_unmapped(const struct ip_address *address);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/* An IPv6 address may be in brackets. These return 0 or -EINVAL. */
int address_parse(const char *text, struct ip_address *address);
/* ADDRESS[/BITS], where IPv4 may leave out zeros at the end, as in 10/8. */
int prefix_parse(const char *text, struct ip_prefix *prefix);
bool prefix_contains(const struct ip_prefix *prefix, const struct ip_address *address);

struct host_and_port {
    char host[256]; /* without brackets; may be empty */
    bool has_port;
    uint16_t port;
};

/* HOST, HOST:PORT or :PORT. An IPv6 address needs brackets only before a port. */
int host_and_port_parse(const char *text, struct host_and_port *parts);

struct address_text address_format(const struct ip_address *address);
/* "10.0.0.1:80", "[::1]:80" */
struct address_text endpoint_format(const struct endpoint *endpoint);

/* Returns the length for bind() and connect(). The interface is an IPv6 address's scope, or 0. */
socklen_t endpoint_to_socket(const struct endpoint *endpoint, unsigned interface,
                             union socket_address *address);
struct endpoint endpoint_from_socket(const union socket_address *address);
