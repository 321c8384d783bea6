#include "kernel/net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>

#include "base/text.h"

size_t address_size(int family)
{
    return family == AF_INET ? 4 : family == AF_INET6 ? 16 : 0;
}

struct ip_address address_of(int family, const void *bytes)
{
    struct ip_address address = {.family = family};
    memcpy(address.bytes, bytes, address_size(family));
    return address;
}

bool address_is_wildcard(const struct ip_address *address)
{
    return memcmp(address->bytes, &in6addr_any, sizeof(address->bytes)) == 0;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && memcmp(&a->address, &b->address, sizeof(a->address)) == 0;
}

bool address_is_loopback(const struct ip_address *address)
{
    struct ip_address plain = address_unmapped(address);
    return plain.family == AF_INET
               ? plain.bytes[0] == IN_LOOPBACKNET
               : memcmp(plain.bytes, &in6addr_loopback, sizeof(plain.bytes)) == 0;
}

struct ip_address address_unmapped(const struct ip_address *address)
{
    static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
    if (address->family == AF_INET6 && memcmp(address->bytes, mapped, sizeof(mapped)) == 0)
        return address_of(AF_INET, address->bytes + sizeof(mapped));
    return *address;
}

int address_parse(const char *text, struct ip_address *address)
{
    char bare[INET6_ADDRSTRLEN] = "";
    size_t length = strlen(text);
    size_t brackets = length > 2 && text[0] == '[' && text[length - 1] == ']';
    if (length - 2 * brackets >= sizeof(bare))
        return -EINVAL;
    memcpy(bare, text + brackets, length - 2 * brackets);

    struct ip_address parsed = {.family = strchr(bare, ':') ? AF_INET6 : AF_INET};
    if (inet_pton(parsed.family, bare, parsed.bytes) != 1)
        return -EINVAL;
    *address = parsed;
    return 0;
}

static int parse_shortened_ipv4(const char *text, struct ip_address *address)
{
    *address = (struct ip_address){.family = AF_INET};
    for (size_t i = 0; i < 3; i++) {
        uint64_t byte;
        if (*text == ' ' || scan_u64(&text, &byte) < 0 || byte > UINT8_MAX)
            break;
        address->bytes[i] = byte;
        if (!*text)
            return 0;
        if (*text++ != '.')
            break;
    }
    return -EINVAL;
}

int prefix_parse(const char *text, struct ip_prefix *prefix)
{
    char head[INET6_ADDRSTRLEN + 2] = "";
    size_t length = strcspn(text, "/");
    if (length >= sizeof(head))
        return -EINVAL;
    memcpy(head, text, length);

    struct ip_address address;
    if (address_parse(head, &address) < 0 && parse_shortened_ipv4(head, &address) < 0)
        return -EINVAL;
    uint64_t most = 8 * address_size(address.family);
    uint64_t bits = most;
    if (text[length] && (parse_u64(text + length + 1, &bits) < 0 || bits > most))
        return -EINVAL;
    *prefix = (struct ip_prefix){address, bits};
    return 0;
}

bool prefix_contains(const struct ip_prefix *prefix, const struct ip_address *address)
{
    size_t whole = prefix->bits / 8;
    unsigned rest = prefix->bits % 8;
    if (prefix->address.family != address->family ||
        memcmp(prefix->address.bytes, address->bytes, whole) != 0)
        return false;
    return rest == 0 || (prefix->address.bytes[whole] ^ address->bytes[whole]) >> (8 - rest) == 0;
}

int host_and_port_parse(const char *text, struct host_and_port *parts)
{
    bool has_brackets = text[0] == '[';
    const char *host = text + has_brackets;
    const char *end = has_brackets                              ? strchr(host, ']')
                      : strchr(host, ':') == strrchr(host, ':') ? strchrnul(host, ':')
                                                                : strchr(host, '\0');
    if (!end || (size_t)(end - host) >= sizeof(parts->host))
        return -EINVAL;
    const char *rest = end + has_brackets;
    uint64_t port = 0;
    if (*rest && (*rest != ':' || parse_u64(rest + 1, &port) < 0 || port > UINT16_MAX))
        return -EINVAL;
    *parts = (struct host_and_port){.has_port = *rest, .port = port};
    memcpy(parts->host, host, end - host);
    return 0;
}

struct address_text address_format(const struct ip_address *address)
{
    struct address_text result = {""};
    if (address->family != AF_INET) {
        inet_ntop(address->family, address->bytes, result.text, sizeof(result.text));
        return result;
    }
    /* inet_ntop() goes through sprintf(), which shows when there are 100,000 sockets to list. */
    char *next = result.text;
    for (size_t i = 0; i < 4; i++) {
        unsigned byte = address->bytes[i];
        if (byte >= 100)
            *next++ = '0' + byte / 100;
        if (byte >= 10)
            *next++ = '0' + byte / 10 % 10;
        *next++ = '0' + byte % 10;
        *next++ = i < 3 ? '.' : '\0';
    }
    return result;
}

struct address_text endpoint_format(const struct endpoint *endpoint)
{
    struct address_text result;
    bool is_v6 = endpoint->address.family == AF_INET6;
    snprintf(result.text, sizeof(result.text), "%s%.46s%s:%u", is_v6 ? "[" : "",
             address_format(&endpoint->address).text, is_v6 ? "]" : "", endpoint->port);
    return result;
}

socklen_t endpoint_to_socket(const struct endpoint *endpoint, unsigned interface,
                             union socket_address *address)
{
    memset(address, 0, sizeof(*address));
    address->any.sa_family = endpoint->address.family;
    if (endpoint->address.family == AF_INET) {
        address->v4.sin_port = htons(endpoint->port);
        memcpy(&address->v4.sin_addr, endpoint->address.bytes, sizeof(address->v4.sin_addr));
        return sizeof(address->v4);
    }
    address->v6.sin6_port = htons(endpoint->port);
    address->v6.sin6_scope_id = interface;
    memcpy(&address->v6.sin6_addr, endpoint->address.bytes, sizeof(address->v6.sin6_addr));
    return sizeof(address->v6);
}

struct endpoint endpoint_from_socket(const union socket_address *address)
{
    if (address->any.sa_family == AF_INET)
        return (struct endpoint){address_of(AF_INET, &address->v4.sin_addr),
                                 ntohs(address->v4.sin_port)};
    return (struct endpoint){address_of(AF_INET6, &address->v6.sin6_addr),
                             ntohs(address->v6.sin6_port)};
}
