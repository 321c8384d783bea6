#include "kernel/net/dns.h"

/* The calls that replace ours came in c-ares 1.22 to 1.28, and Debian 12 has 1.18. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>
#include <netdb.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

struct pending {
    struct dns_query *query;
    uint64_t started_usec;
    bool is_done;
};

static enum dns_outcome outcome_of(int status)
{
    switch (status) {
    case ARES_SUCCESS:
        return DNS_ANSWERED;
    case ARES_ENODATA:
        return DNS_NO_DATA;
    case ARES_ENOTFOUND:
        return DNS_NO_SUCH_NAME;
    case ARES_EBADNAME:
        return DNS_BAD_NAME;
    case ARES_ESERVFAIL:
        return DNS_SERVER_FAILED;
    case ARES_EREFUSED:
    case ARES_ENOTIMP:
        return DNS_REFUSED;
    case ARES_ETIMEOUT:
    case ARES_EDESTRUCTION:
        return DNS_TIMED_OUT;
    case ARES_ECONNREFUSED:
        return DNS_UNREACHABLE;
    default:
        return DNS_BAD_REPLY;
    }
}

static int read_reply(struct dns_query *query, const unsigned char *reply, int length)
{
    const struct in_addr unused = {0};
    struct hostent *host = NULL;
    int status = query->type == DNS_A ? ares_parse_a_reply(reply, length, &host, NULL, NULL)
                 : query->type == DNS_AAAA
                     ? ares_parse_aaaa_reply(reply, length, &host, NULL, NULL)
                     : ares_parse_ptr_reply(reply, length, &unused, sizeof(unused), AF_INET, &host);
    if (status != ARES_SUCCESS || !host)
        return status ?: ARES_ENODATA;
    if (host->h_name && strcasecmp(host->h_name, query->name) != 0)
        query->other_name = xstrdup(host->h_name);
    for (char **bytes = host->h_addr_list; query->type != DNS_PTR && *bytes; bytes++)
        VEC_PUSH(&query->addresses, address_of(query->type == DNS_A ? AF_INET : AF_INET6, *bytes));
    ares_free_hostent(host);
    return (query->type == DNS_PTR ? query->other_name != NULL : query->addresses.count > 0)
               ? ARES_SUCCESS
               : ARES_ENODATA;
}

enum dns_outcome dns_read_reply(struct dns_query *query, const unsigned char *reply, int length)
{
    return outcome_of(read_reply(query, reply, length));
}

static void finish(void *context, int status, int timeouts, unsigned char *reply, int length)
{
    struct pending *pending = context;
    (void)timeouts;
    pending->is_done = true;
    pending->query->elapsed_usec = monotonic_usec() - pending->started_usec;
    pending->query->outcome =
        status ? outcome_of(status) : dns_read_reply(pending->query, reply, length);
}

/* Every setting is given, so that nothing comes from the host's files or from the environment. */
static int open_channel(const struct name_server *server, const struct resolver_settings *settings,
                        ares_channel *channel)
{
    struct ares_options options = {
        .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES | ARES_FLAG_NOCHECKRESP |
                 (settings->uses_tcp ? ARES_FLAG_USEVC : 0),
        .timeout = MIN(MAX(settings->timeout_usec / USEC_PER_MSEC, 1), INT32_MAX),
        .tries = 1,
        .ndots = 1,
        .lookups = (char[]){"b"},
        .resolvconf_path = (char[]){"/dev/null"},
    };
    if (ares_init_options(channel, &options,
                          ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_NDOTS |
                              ARES_OPT_LOOKUPS | ARES_OPT_DOMAINS | ARES_OPT_RESOLVCONF |
                              ARES_OPT_NOROTATE) != ARES_SUCCESS)
        return -ENOMEM;
    const struct endpoint *endpoint = &server->endpoint;
    struct ares_addr_port_node node = {
        .family = endpoint->address.family, .udp_port = endpoint->port, .tcp_port = endpoint->port};
    memcpy(&node.addr, endpoint->address.bytes, sizeof(node.addr));
    ares_set_local_dev(*channel, server->interface);
    if (ares_set_servers_ports(*channel, &node) == ARES_SUCCESS)
        return 0;
    ares_destroy(*channel);
    return -ENOMEM;
}

/* Returns whether it is worth waiting again. */
static bool wait_for_replies(ares_channel channel, uint64_t deadline_usec)
{
    ares_socket_t sockets[ARES_GETSOCK_MAXNUM];
    struct pollfd fds[2]; /* the server's UDP and TCP */
    size_t count = 0;
    unsigned bits = ares_getsock(channel, sockets, ARRAY_LENGTH(fds));
    for (size_t i = 0; i < ARRAY_LENGTH(fds); i++) {
        short events = (ARES_GETSOCK_READABLE(bits, i) ? POLLIN : 0) |
                       (ARES_GETSOCK_WRITABLE(bits, i) ? POLLOUT : 0);
        if (events)
            fds[count++] = (struct pollfd){sockets[i], events, 0};
    }
    if (poll_until(fds, count, deadline_usec) <= 0)
        return false;
    for (size_t i = 0; i < count; i++)
        ares_process_fd(channel, fds[i].revents & ~POLLOUT ? fds[i].fd : ARES_SOCKET_BAD,
                        fds[i].revents & POLLOUT ? fds[i].fd : ARES_SOCKET_BAD);
    return monotonic_usec() < deadline_usec;
}

int dns_ask(struct dns_query *query, const struct resolver_settings *settings)
{
    ares_channel channel;
    int result = open_channel(query->server, settings, &channel);
    if (result < 0)
        return result;
    struct pending pending = {query, monotonic_usec(), false};
    ares_query(channel, query->name, ns_c_in, query->type, finish, &pending);
    while (!pending.is_done &&
           wait_for_replies(channel, pending.started_usec + settings->timeout_usec))
        continue;
    ares_destroy(channel);
    return 0;
}

void dns_query_free(struct dns_query *query)
{
    VEC_FREE(&query->addresses);
    free(TAKE_POINTER(query->other_name));
}

const char *dns_type_name(enum dns_type type)
{
    return type == DNS_A ? "A" : type == DNS_AAAA ? "AAAA" : "PTR";
}

const char *dns_outcome_name(enum dns_outcome outcome)
{
    static const char *const names[] = {
        "NOERROR", "NODATA",    "NXDOMAIN", "bad name",    "SERVFAIL",
        "REFUSED", "bad reply", "timeout",  "unreachable",
    };
    return names[outcome];
}

char *dns_reverse_name(const struct ip_address *address)
{
    struct buffer name = {0};
    for (size_t i = address_size(address->family); i-- > 0;) {
        if (address->family == AF_INET)
            buffer_printf(&name, "%u.", address->bytes[i]);
        else
            buffer_printf(&name, "%x.%x.", address->bytes[i] & 0xf, address->bytes[i] >> 4);
    }
    buffer_add_text(&name, address->family == AF_INET ? "in-addr.arpa" : "ip6.arpa");
    return buffer_take(&name);
}
