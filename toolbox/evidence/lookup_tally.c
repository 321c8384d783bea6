#include "evidence/lookup_tally.h"

#include <arpa/nameser.h>
#include <ctype.h>

#include "base/alloc.h"
#include "trace/probes/dns/dns.h"

enum {
    SERVERS_MAX = 16,
    NAMES_MAX = 8192,
    ADDRESSES_MAX = 256,
};

static void add_one(struct figure *count, bool if_so)
{
    *count = figure_of(count->value + if_so);
}

static struct name_server_facts *server_of(struct lookup_tally *tally,
                                           const struct ip_address *address)
{
    struct address_text text = address_format(address);
    VEC_FOREACH (server, &tally->servers)
        if (text_equal(server->address, text.text))
            return server;
    if (tally->servers.count == SERVERS_MAX)
        return NULL;
    VEC_PUSH(&tally->servers, {.address = xstrdup(text.text)});
    return &tally->servers.items[tally->servers.count - 1];
}

static void count_for_server(struct name_server_facts *server, const struct dns_event *event)
{
    bool is_answered = event->ending == DNS_WAS_ANSWERED;
    bool is_open = event->ending == DNS_NO_ANSWER || event->ending == DNS_STILL_OPEN;
    bool is_slow = is_answered && event->waited_usec >= DNS_SLOW_USEC;
    bool is_silent = is_open && event->waited_usec >= DNS_SILENCE_USEC;
    if (is_silent)
        server->ignores_only_aaaa =
            figure_of(event->type == ns_t_aaaa &&
                      (!server->unanswered.value || server->ignores_only_aaaa.value));
    add_one(&server->queries, !event->is_late);
    add_one(&server->answered, is_answered);
    add_one(&server->slow, is_slow);
    add_one(&server->unanswered, is_silent);
    add_one(&server->pending, is_open && !is_silent);
    add_one(&server->unreached, event->ending == DNS_UNREACHED);
    if (is_answered)
        server->slowest_usec = figure_of(MAX(server->slowest_usec.value, event->waited_usec));
    if (event->icmp_error && !server->icmp_error)
        server->icmp_error = xstrdup(event->icmp_error);
    if (!server->name && (is_slow || is_open || event->ending == DNS_UNREACHED))
        server->name = xstrdup(event->name);
}

static struct asked_name *name_of(struct lookup_tally *tally, const char *name)
{
    char lower[NS_MAXDNAME];
    size_t length = strnlen(name, sizeof(lower));
    for (size_t i = 0; i < length; i++)
        lower[i] = (char)tolower((unsigned char)name[i]);
    int64_t number = intern_find(&tally->names, lower, length);
    if (number >= 0)
        return &tally->items[number];
    if (tally->count == NAMES_MAX)
        return NULL;
    intern(&tally->names, lower, length);
    return VEC_ADD(tally);
}

static void count_for_name(struct lookup_tally *tally, struct asked_name *name,
                           const struct dns_event *event)
{
    name->is_open |= event->ending == DNS_STILL_OPEN || event->ending == DNS_ANSWER_LOST;
    if (event->ending != DNS_WAS_ANSWERED || event->is_truncated)
        return;
    if (event->addresses.count > 0 || event->lacks_answers) {
        name->found++;
    } else {
        name->failed++;
        name->failed_for_ipv4 += event->type == ns_t_a;
        if (name->rcode == ns_r_noerror || name->rcode == ns_r_nxdomain) {
            name->rcode = event->rcode ?: name->rcode;
            name->server = event->server.address;
        }
    }
    VEC_FOREACH (address, &event->addresses)
        if (tally->name_of_address.count < ADDRESSES_MAX &&
            intern(&tally->addresses, address, sizeof(*address)) == tally->name_of_address.count)
            VEC_PUSH(&tally->name_of_address, name - tally->items);
}

void lookup_tally_add(struct lookup_tally *tally, const struct dns_event *event)
{
    struct name_server_facts *server = server_of(tally, &event->server.address);
    if (server)
        count_for_server(server, event);
    tally->is_full |= !server;
    /* Programs try for PTR, SRV and TXT records, and do without them. */
    if (event->type != ns_t_a && event->type != ns_t_aaaa)
        return;
    struct asked_name *name = name_of(tally, event->name);
    if (name)
        count_for_name(tally, name, event);
    tally->is_full |= !name;
}

void lookup_tally_free(struct lookup_tally *tally)
{
    VEC_FOREACH (server, &tally->servers)
        fields_free(name_server_facts_fields(), server);
    VEC_FREE(&tally->servers);
    VEC_FREE(&tally->name_of_address);
    intern_free(&tally->names);
    intern_free(&tally->addresses);
    VEC_FREE(tally);
}
