#include "trace/peers.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "kernel/net/interfaces.h"

#define NAME_KEPT_USEC (300 * USEC_PER_SEC)
/* A packet has the time of day, and a connection the monotonic clock. */
#define CLOCK_ERROR_USEC 100
#define READ_GAP_USEC USEC_PER_SEC

enum {
    NAMES_MAX = 65536, /* then all are forgotten */
    READ_SHARE = 100,
    ADDRESSES_MAX = 1024, /* of one network */
};

struct name_key {
    uint64_t network_id;
    struct ip_address address;
    uint8_t unused[7];
};

static void read_addresses(const struct host *host, const struct traced_network *network,
                           struct address_list *addresses)
{
    AUTO_NETLINK struct nl_sock *route = NULL;
    AUTO(interface_addresses_free) struct interface_addresses all = {0};
    addresses->count = 0;
    int fd = traced_network_socket(host, network, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE, NULL);
    if (fd < 0 || netlink_adopt(fd, NETLINK_ROUTE, &route) < 0 ||
        interface_addresses_read(route, &all) < 0)
        return;
    VEC_FOREACH (found, &all)
        if (found->leads_outside && addresses->count < ADDRESSES_MAX)
            VEC_PUSH(addresses, found->address);
}

static void forget_addresses(struct traced_network *network)
{
    struct address_list *addresses = TAKE_POINTER(network->data);
    if (addresses)
        free(addresses->items);
    free(addresses);
}

/* The next network can get the same number. */
static void forget_names_in(struct trace_peers *peers, uint64_t network_id)
{
    for (size_t i = 0; i < peers->names.count; i++)
        if (((const struct name_key *)peers->looked_up.items[i].bytes)->network_id == network_id)
            string_replace(&peers->names.items[i].name, NULL);
}

void trace_peers_keep_up(struct trace_peers *peers, const struct trace_names *names)
{
    if (!trace_networks_update(&peers->networks, names))
        return;
    peers->next_read_usec = 0;
    VEC_FOREACH (network, &peers->networks) {
        if ((*network)->has_left) {
            forget_addresses(*network);
            forget_names_in(peers, (*network)->id);
        }
    }
}

static void read_all_addresses(struct trace_peers *peers, const struct host *host)
{
    uint64_t started = monotonic_usec();
    if (started < peers->next_read_usec)
        return;
    VEC_FOREACH (network, &peers->networks) {
        if ((*network)->is_hosts || (*network)->has_left)
            continue;
        (*network)->data = (*network)->data ?: xcalloc(1, sizeof(struct address_list));
        read_addresses(host, *network, (*network)->data);
    }
    peers->next_read_usec = started + MAX(READ_GAP_USEC, READ_SHARE * (monotonic_usec() - started));
}

static bool has_address(const struct traced_network *network, const struct ip_address *address)
{
    const struct address_list *addresses = network->data;
    for (size_t i = 0; addresses && i < addresses->count; i++)
        if (memcmp(&addresses->items[i], address, sizeof(*address)) == 0)
            return true;
    return false;
}

const char *trace_peers_container(struct trace_peers *peers, const struct trace_names *names,
                                  uint64_t network_id, const struct ip_address *address)
{
    trace_peers_keep_up(peers, names);
    const struct traced_network *own = trace_networks_find(&peers->networks, network_id);
    /* Only the listener tells which of several containers in one network is meant. */
    const char *itself = own && !own->is_hosts && own->container_count == 1 ? own->name : NULL;
    if (address_is_loopback(address))
        return itself;
    read_all_addresses(peers, names->scope.host);
    if (own && has_address(own, address))
        return itself;
    const struct traced_network *found = NULL;
    VEC_FOREACH (network, &peers->networks) {
        if (!has_address(*network, address))
            continue;
        if (found)
            return NULL;
        found = *network;
    }
    return found ? found->name : NULL;
}

static void forget_names(struct trace_peers *peers)
{
    VEC_FOREACH (known, &peers->names)
        free(known->name);
    VEC_FREE(&peers->names);
    intern_free(&peers->looked_up);
}

void trace_peers_note_name(struct trace_peers *peers, uint64_t network_id,
                           const struct ip_address *address, const char *name, uint64_t time_usec)
{
    if (peers->names.count == NAMES_MAX)
        forget_names(peers);
    const struct name_key key = {network_id, *address, {0}};
    uint32_t number = intern(&peers->looked_up, &key, sizeof(key));
    if (number == peers->names.count)
        VEC_ADD(&peers->names);
    struct looked_up_name *known = &peers->names.items[number];
    if (!text_equal(known->name, name))
        known->first_usec = time_usec;
    string_replace(&known->name, name);
    known->last_usec = time_usec;
}

const char *trace_peers_name(const struct trace_peers *peers, uint64_t network_id,
                             const struct ip_address *address, uint64_t time_usec)
{
    const struct name_key key = {network_id, *address, {0}};
    int64_t number = intern_find(&peers->looked_up, &key, sizeof(key));
    const struct looked_up_name *known = number < 0 ? NULL : &peers->names.items[number];
    return known && known->first_usec <= time_usec + CLOCK_ERROR_USEC &&
                   time_usec < known->last_usec + NAME_KEPT_USEC
               ? known->name
               : NULL;
}

void trace_peers_close(struct trace_peers *peers)
{
    VEC_FOREACH (network, &peers->networks)
        forget_addresses(*network);
    trace_networks_close(&peers->networks);
    forget_names(peers);
}
