/* From a URL's host to a connected socket in the container's network namespace. */
#include <netinet/tcp.h>
#include <strings.h>

#include "applets/net/curl/transfer.h"
#include "base/text.h"
#include "collect/net/resolver.h"
#include "container/namespaces.h"
#include "kernel/net/stream.h"

struct search {
    struct transfer *transfer;
    struct resolver resolver;
};

static void search_close(struct search *search)
{
    resolver_close(&search->resolver);
}

/* Past the deadline, the queries that are left get a millisecond each. */
static void shorten_wait(struct search *search)
{
    uint64_t now = monotonic_usec();
    uint64_t left = MAX(transfer_connect_deadline(search->transfer), now) - now;
    uint64_t *wait = &search->resolver.settings.timeout_usec;
    *wait = MIN(*wait, MAX(left, USEC_PER_MSEC));
}

static void note_query(const struct dns_query *query, void *context)
{
    struct search *search = context;
    transfer_log(search->transfer, "* DNS %s %s: %s in %s", dns_type_name(query->type), query->name,
                 dns_outcome_name(query->outcome), format_duration(query->elapsed_usec).text);
    shorten_wait(search);
}

static int look_up(struct transfer *transfer, struct address_list *addresses)
{
    const struct invocation *call = transfer->call;
    const char *host = transfer->url.host;
    AUTO(search_close) struct search search = {.transfer = transfer};
    AUTO(lookup_free) struct lookup lookup = {0};
    int result = resolver_open(call->target, &search.resolver, call->err);
    if (result < 0)
        return result;
    search.resolver.report = note_query;
    search.resolver.context = &search;
    shorten_wait(&search);
    transfer_begin_step(transfer);
    result = resolver_find_addresses(&search.resolver, host, &lookup, call->err);
    if (result == 0 && lookup.outcome != DNS_ANSWERED)
        return curl_fail(call->err,
                         monotonic_usec() >= transfer_connect_deadline(transfer)
                             ? CURL_TIMED_OUT
                             : CURL_CANNOT_RESOLVE,
                         "%s cannot resolve '%s' (%s); nslookup shows why",
                         call->target->container.name, host, dns_outcome_name(lookup.outcome));
    VEC_FOREACH (address, &lookup.addresses)
        VEC_PUSH(addresses, *address);
    return result;
}

static int find_destination(struct transfer *transfer, struct destination *destination)
{
    const struct url *url = &transfer->url;
    struct address_list *addresses = &destination->addresses;
    VEC_FOREACH (pin, &transfer->pins) {
        if (pin->port != url->port ||
            (strcasecmp(pin->host, url->host) != 0 && !text_equal(pin->host, "*")))
            continue;
        VEC_FOREACH (address, &pin->addresses)
            VEC_PUSH(addresses, *address);
        return 0;
    }
    /* curl looks this name up nowhere, so it also works in an image with no /etc/hosts. */
    if (strcasecmp(url->host, "localhost") == 0)
        return address_parse("127.0.0.1", VEC_ADD(addresses))
                   ?: address_parse("::1", VEC_ADD(addresses));
    if (strchr(url->host, ':') || address_parse(url->host, &(struct ip_address){0}) == 0)
        return target_find_destination(transfer->call->target, url->host, destination,
                                       transfer->call->err);
    return look_up(transfer, addresses);
}

static const char *describe_failure(int result)
{
    if (result == -ECONNREFUSED)
        return "refused; nothing listens there, or a firewall rejects it";
    if (result == -ETIMEDOUT)
        return "timed out; packets are dropped, or the server's accept queue is full";
    return strerror(-result);
}

static int attempt(int fd, const struct endpoint *peer, unsigned interface, uint64_t deadline_usec)
{
    return stream_connect(fd, peer, interface)
               ?: poll_until(&(struct pollfd){fd, POLLOUT, 0}, 1, deadline_usec) > 0
                  ? stream_error(fd)
                  : -ETIMEDOUT;
}

static void note_connection(struct transfer *transfer, int fd, const struct endpoint *peer)
{
    union socket_address local = {0};
    transfer->outcome->peer = *peer;
    if (getsockname(fd, &local.any, &(socklen_t){sizeof(local)}) == 0)
        transfer->outcome->local = endpoint_from_socket(&local);
    /* Otherwise the body would wait for the acknowledgement of the head, and skew the times. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    transfer_log(transfer, "* Connected to %s (%s)", transfer->url.host,
                 endpoint_format(peer).text);
}

static int connect_to_any(struct transfer *transfer, const struct destination *destination)
{
    const struct invocation *call = transfer->call;
    const struct address_list *addresses = &destination->addresses;
    struct endpoint failed = {0};
    int failure = 0;
    for (size_t i = 0; i < addresses->count; i++) {
        struct endpoint peer = {addresses->items[i], transfer->url.port};
        AUTO_CLOSE int fd = target_socket(call->target, peer.address.family,
                                          SOCK_STREAM | SOCK_NONBLOCK, 0, call->err);
        if (fd < 0 && fd != -EAFNOSUPPORT)
            return fd;
        /* An address that drops packets must leave time for the others. */
        uint64_t now = monotonic_usec();
        uint64_t left = MAX(transfer_connect_deadline(transfer), now) - now;
        int result = fd < 0 ? fd
                            : attempt(fd, &peer, destination->interface,
                                      now + (i + 1 < addresses->count ? left / 2 : left));
        if (result == 0) {
            *call->err = (struct error){0};
            note_connection(transfer, fd, &peer);
            return take_fd(&fd);
        }
        transfer_log(transfer, "* Cannot connect to %s: %s", endpoint_format(&peer).text,
                     describe_failure(result));
        /* The first says the most: a later one is often IPv6, which the container lacks. */
        if (i == 0) {
            failed = peer;
            failure = result;
        }
    }
    return curl_fail(call->err, failure == -ETIMEDOUT ? CURL_TIMED_OUT : CURL_CANNOT_CONNECT,
                     "cannot connect to %s after %s: %s", endpoint_format(&failed).text,
                     transfer_elapsed(transfer).text, describe_failure(failure));
}

static int connect_to_path(struct transfer *transfer, const char *path)
{
    const struct invocation *call = transfer->call;
    AUTO_CLOSE int fd =
        target_socket(call->target, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, call->err);
    int result = fd < 0 ? fd : container_connect_unix(call, path, fd);
    if (result < 0)
        return result;
    transfer_log(transfer, "* Connected to %s", path);
    return take_fd(&fd);
}

int transfer_connect(struct transfer *transfer)
{
    const char *path = option_value(transfer->call, OPTION_UNIX_SOCKET);
    AUTO(destination_free) struct destination destination = {0};
    int result = path ? 0 : find_destination(transfer, &destination);
    if (result < 0)
        return result;
    transfer_reach(transfer, PHASE_RESOLVED);
    int fd = path ? connect_to_path(transfer, path) : connect_to_any(transfer, &destination);
    if (fd >= 0)
        transfer_reach(transfer, PHASE_CONNECTED);
    return fd;
}
