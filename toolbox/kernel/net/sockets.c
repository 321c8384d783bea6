#include "kernel/net/sockets.h"

#include <sys/stat.h>

#include "kernel/net/socket_sources.h"

static const struct socket_source sources[] = {
    {SOCKET_BIT(SOCKET_NETLINK), AF_NETLINK, 0, "netlink"},
    {PACKET_SOCKETS, AF_PACKET, 0, "packet"},
    {UNIX_SOCKETS, AF_UNIX, 0, "unix"},
    {SOCKET_BIT(SOCKET_RAW), AF_INET, IPPROTO_RAW, "raw"},
    {SOCKET_BIT(SOCKET_RAW), AF_INET6, IPPROTO_RAW, "raw6"},
    {SOCKET_BIT(SOCKET_UDP), AF_INET, IPPROTO_UDP, "udp"},
    {SOCKET_BIT(SOCKET_UDP), AF_INET6, IPPROTO_UDP, "udp6"},
    {SOCKET_BIT(SOCKET_TCP), AF_INET, IPPROTO_TCP, "tcp"},
    {SOCKET_BIT(SOCKET_TCP), AF_INET6, IPPROTO_TCP, "tcp6"},
};

static bool wants_family(const struct socket_query *query, int family)
{
    return !(family == AF_INET && query->skip_ipv4) && !(family == AF_INET6 && query->skip_ipv6);
}

/* Each extra is its length and then its bytes. Offset 0 stands for none. */
static uint32_t add_extra(struct buffer *extras, const void *bytes, uint32_t length)
{
    buffer_repeat(extras, '\0', NLA_ALIGN(extras->length) - extras->length);
    buffer_add(extras, &length, sizeof(length));
    uint32_t offset = extras->length;
    buffer_add(extras, bytes, length);
    return offset;
}

void socket_reading_offer(const struct socket_reading *reading, const struct socket_entry *entry,
                          const char *path, struct attributes attributes)
{
    const struct socket_query *query = reading->query;
    if (entry->state >= SOCKET_STATE_COUNT || !(query->states & SOCKET_BIT(entry->state)) ||
        !(query->kinds & SOCKET_BIT(entry->kind)) || !wants_family(query, entry->family))
        return;
    if (entry->family == AF_NETLINK && entry->inode == reading->own_inode)
        return;
    if (query->accept && !query->accept(entry, path, query->context))
        return;
    if (query->visit) {
        query->visit(query->visitor, entry, path, attributes);
        return;
    }

    struct socket_table *table = reading->table;
    struct socket_entry *kept = VEC_ADD(table);
    *kept = *entry;
    if (path)
        kept->path_offset = add_extra(&table->extras, path, strlen(path) + 1);
    if (attributes.first && (query->with_details || query->with_memory || query->with_tcp_info))
        kept->attributes_offset = add_extra(&table->extras, attributes.first, attributes.length);
}

static bool means_no_module(int result)
{
    return result == -ENOENT || result == -EINVAL || result == -EOPNOTSUPP;
}

static int read_source(struct nl_sock *diag, int net_fd, struct socket_reading *reading)
{
    size_t before = reading->table->count;
    int result = diag ? sock_diag_dump(diag, reading) : -ENOENT;
    if (!means_no_module(result) || reading->table->count != before)
        return result;
    result = proc_net_read(net_fd, reading);
    if (result == 0)
        reading->table->kinds_from_proc |= reading->source->kinds;
    /* With neither, the family is not in this kernel, and so has no sockets. */
    return result == -ENOENT ? 0 : result;
}

/* Keeps the order within each family. Only the IPv4 sockets that follow an IPv6 one are copied. */
static void put_ipv4_first(struct socket_entry *entries, size_t count)
{
    while (count > 0 && entries->family == AF_INET)
        entries++, count--;
    struct socket_table ipv4 = {0};
    size_t end = count;
    for (size_t i = count; i-- > 0;) {
        if (entries[i].family == AF_INET)
            VEC_PUSH(&ipv4, entries[i]);
        else
            entries[--end] = entries[i];
    }
    for (size_t i = 0; i < ipv4.count; i++)
        entries[i] = ipv4.items[ipv4.count - 1 - i];
    VEC_FREE(&ipv4);
}

/*
 * Each TCP dump walks a hash table that holds the connections of every namespace on the host, so
 * one dump for both families costs a small container half of what two do.
 */
static bool read_all_tcp(struct nl_sock *diag, struct socket_reading *reading)
{
    struct socket_table *table = reading->table;
    size_t before = table->count;
    int result = sock_diag_dump_all_tcp(diag, reading);
    if (result < 0 && result != -EAGAIN) {
        table->count = before;
        return false;
    }
    if (table->count > before)
        put_ipv4_first(table->items + before, table->count - before);
    return true;
}

int sockets_read(struct nl_sock *diag, int net_fd, const struct socket_query *query,
                 struct socket_table *table, struct error *err)
{
    struct stat own = {0};
    if (diag && fstat(nl_socket_get_fd(diag), &own) < 0)
        return error_system(err, errno, "cannot identify the sock_diag socket");
    for (size_t i = 0; i < ARRAY_LENGTH(sources); i++) {
        if (!(sources[i].kinds & query->kinds) || !wants_family(query, sources[i].family))
            continue;
        struct socket_reading reading = {&sources[i], query, table, own.st_ino};
        /* TCP's two sources are the last. */
        if (diag && sources[i].protocol == IPPROTO_TCP && sources[i].family == AF_INET &&
            !query->skip_ipv6 && read_all_tcp(diag, &reading))
            break;
        int result = read_source(diag, net_fd, &reading);
        /* Sockets come and go during any dump, whether or not their family reports it. */
        if (result < 0 && result != -EAGAIN)
            return error_system(err, result, "cannot list the %s sockets", sources[i].file);
    }
    return 0;
}

int sockets_replay(struct buffer *dump, const struct socket_query *query,
                   struct socket_table *table)
{
    const struct socket_source saved = {SOCKET_BIT(SOCKET_TCP), AF_INET, IPPROTO_TCP, NULL};
    struct socket_reading reading = {&saved, query, table, 0};
    return netlink_replay(dump->data, dump->length, sock_diag_decode, &reading);
}

void socket_table_free(struct socket_table *table)
{
    buffer_free(&table->extras);
    VEC_FREE(table);
}

const char *socket_path(const struct socket_table *table, const struct socket_entry *entry)
{
    return entry->path_offset ? table->extras.data + entry->path_offset : NULL;
}

struct attributes socket_attributes(const struct socket_table *table,
                                    const struct socket_entry *entry)
{
    if (!entry->attributes_offset)
        return (struct attributes){0};
    const char *start = table->extras.data + entry->attributes_offset;
    uint32_t length;
    memcpy(&length, start - sizeof(length), sizeof(length));
    return (struct attributes){(const void *)start, length};
}

enum socket_kind unix_socket_kind(int type)
{
    return type == SOCK_STREAM      ? SOCKET_UNIX_STREAM
           : type == SOCK_SEQPACKET ? SOCKET_UNIX_SEQPACKET
                                    : SOCKET_UNIX_DGRAM;
}

const char *socket_kind_name(enum socket_kind kind)
{
    static const char *const names[SOCKET_KIND_COUNT] = {
        "nl", "p_raw", "p_dgr", "u_str", "u_dgr", "u_seq", "raw", "udp", "tcp",
    };
    return names[kind];
}

const char *socket_state_name(enum socket_state state)
{
    static const char *const names[SOCKET_STATE_COUNT] = {
        "UNKNOWN",   "ESTAB",  "SYN-SENT",   "SYN-RECV", "FIN-WAIT-1", "FIN-WAIT-2",
        "TIME-WAIT", "UNCONN", "CLOSE-WAIT", "LAST-ACK", "LISTEN",     "CLOSING",
    };
    return names[state];
}
