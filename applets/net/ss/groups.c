/* ss --group-by: a row for each kind of socket, the most numerous first. */
#include "applets/net/ss/listing.h"

#include "base/text.h"

enum {
    NO_OWNER = -1,
    /* The count, both queues, and the keys, of which the process takes four. */
    COLUMN_MAX = 3 + GROUP_KEY_COUNT + 3,
};

/* Compared as bytes, so it has no padding. What is not grouped by stays zero. */
struct __attribute__((packed)) identity {
    uint8_t kind;
    uint8_t state;
    struct ip_address peer;
    uint16_t port;
    int32_t owner;
};

struct group {
    struct identity identity;
    uint64_t count, receive_queue, send_queue;
};

struct group_list {
    VEC_OF(struct group);
};

static const char *const key_names[GROUP_KEY_COUNT] = {"netid", "state", "peer", "port", "process"};

bool grouping_has(const struct grouping *grouping, enum group_key key)
{
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->keys[i] == key)
            return true;
    return false;
}

int grouping_parse(const char *list, struct grouping *grouping, struct error *err)
{
    *grouping = (struct grouping){0};
    for (bool has_more = true; has_more;) {
        int length = strcspn(list, ",");
        enum group_key key = 0;
        while (key < GROUP_KEY_COUNT &&
               (strncmp(key_names[key], list, length) != 0 || key_names[key][length]))
            key++;
        if (key == GROUP_KEY_COUNT)
            return error_set(err, STATUS_USAGE,
                             "--group-by takes state, peer, port, process and netid, not '%.*s'",
                             length, list);
        if (!grouping_has(grouping, key))
            grouping->keys[grouping->count++] = key;
        has_more = list[length] == ',';
        list += length + has_more;
    }
    return 0;
}

/* The port that names the service: grouping by a client's own would give a row for each socket. */
static unsigned service_port(const struct socket_listing *listing, const struct socket_entry *entry)
{
    if (!socket_is_inet(entry))
        return 0;
    unsigned local = entry->local.port;
    bool is_served_here = entry->kind == SOCKET_TCP
                              ? listing->listening_ports[local / 8] & 1U << local % 8
                              : local < listing->ephemeral.low || local > listing->ephemeral.high;
    return is_served_here || entry->peer.port == 0 ? local : entry->peer.port;
}

static struct identity identify(const struct socket_listing *listing,
                                const struct grouping *grouping, const struct socket_entry *entry)
{
    struct identity identity = {0};
    if (grouping_has(grouping, GROUP_BY_NETID))
        identity.kind = entry->kind;
    if (grouping_has(grouping, GROUP_BY_STATE))
        identity.state = entry->state;
    if (grouping_has(grouping, GROUP_BY_PEER) && !address_is_wildcard(&entry->peer.address))
        identity.peer = address_unmapped(&entry->peer.address);
    if (grouping_has(grouping, GROUP_BY_PORT))
        identity.port = service_port(listing, entry);
    if (grouping_has(grouping, GROUP_BY_PROCESS)) {
        const struct socket_hold *holds;
        size_t count = socket_owners_of(&listing->owners, entry, &holds);
        /* A shared socket counts once, for the lowest PID, so that the counts add up. */
        identity.owner = count ? (int32_t)holds[count - 1].process : NO_OWNER;
    }
    return identity;
}

static int compare_identities(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct identity));
}

static int compare_sizes(const void *a, const void *b)
{
    const struct group *first = a, *second = b;
    return COMPARE(second->count, first->count) ?: compare_identities(a, b);
}

static void gather(const struct socket_listing *listing, const struct grouping *grouping,
                   struct group_list *groups)
{
    /* A listener's queues count connections, and the others' bytes. */
    VEC_FOREACH (entry, &listing->table) {
        bool has_bytes = entry->state != SOCKET_LISTEN;
        VEC_PUSH(groups, {identify(listing, grouping, entry), 1, has_bytes * entry->receive_queue,
                          has_bytes * entry->send_queue});
    }
    VEC_SORT(groups, compare_identities);
    size_t kept = 0;
    VEC_FOREACH (group, groups) {
        struct group *last = kept ? &groups->items[kept - 1] : NULL;
        if (last && compare_identities(last, group) == 0) {
            last->count++;
            last->receive_queue += group->receive_queue;
            last->send_queue += group->send_queue;
        } else {
            groups->items[kept++] = *group;
        }
    }
    groups->count = kept;
    VEC_SORT(groups, compare_sizes);
}

struct row {
    struct column columns[COLUMN_MAX + 1];
    struct value values[COLUMN_MAX];
    size_t count;
    struct address_text peer;
};

static void add(struct row *row, const char *key, const char *header, bool right,
                struct value value)
{
    row->columns[row->count] = (struct column){.key = key, .header = header, .right = right};
    row->values[row->count++] = value;
}

static void add_owner(struct row *row, const struct socket_owners *owners, int32_t index)
{
    const struct socket_owner *owner = (size_t)index < owners->count ? &owners->items[index] : NULL;
    add(row, "pid", "PID", true, owner ? value_int(owner->pid) : NO_VALUE);
    add(row, "host_pid", NULL, true, owner ? value_int(owner->host_pid) : NO_VALUE);
    add(row, "comm", "PROCESS", false, value_optional_text(owner ? owner->comm : NULL));
    add(row, "container", "CONTAINER", false, value_optional_text(owner ? owner->container : NULL));
}

static void fill_row(const struct socket_listing *listing, const struct grouping *grouping,
                     const struct group *group, struct row *row)
{
    struct identity identity = group->identity;
    row->count = 0;
    row->peer = address_format(&identity.peer);
    add(row, "count", "COUNT", true, value_uint(group->count));
    for (size_t i = 0; i < grouping->count; i++) {
        enum group_key key = grouping->keys[i];
        if (key == GROUP_BY_NETID)
            add(row, "netid", "NETID", false, value_text(socket_kind_name(identity.kind)));
        else if (key == GROUP_BY_STATE)
            add(row, "state", "STATE", false, value_text(socket_state_name(identity.state)));
        else if (key == GROUP_BY_PEER)
            add(row, "peer_address", "PEER", false,
                identity.peer.family ? value_text(row->peer.text) : NO_VALUE);
        else if (key == GROUP_BY_PORT)
            add(row, "port", "PORT", true, identity.port ? value_uint(identity.port) : NO_VALUE);
        else
            add_owner(row, &listing->owners, identity.owner);
    }
    add(row, "recv_q", "RECV-Q", true, value_uint(group->receive_queue));
    add(row, "send_q", "SEND-Q", true, value_uint(group->send_queue));
}

void listing_write_groups(const struct socket_listing *listing, const struct grouping *grouping,
                          struct output *out)
{
    struct group_list groups = {0};
    gather(listing, grouping, &groups);
    struct row row = {0};
    fill_row(listing, grouping, &(struct group){0}, &row);

    struct table table;
    table_begin(&table, out, NULL, row.columns);
    table.hide_header = listing->hide_header;
    VEC_FOREACH (group, &groups) {
        fill_row(listing, grouping, group, &row);
        table_add(&table, row.values);
    }
    table_end(&table);
    VEC_FREE(&groups);
}
