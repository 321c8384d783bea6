/* A row for each socket. Scripts cut iproute2's output by position, so the spacing is its own. */
#include "applets/net/ss/listing.h"

#include <linux/if_ether.h>

#include "base/alloc.h"
#include "output/escape.h"
#include "output/record.h"

enum cell {
    CELL_KIND,
    CELL_STATE,
    CELL_RECEIVE,
    CELL_SEND,
    CELL_LOCAL,
    CELL_LOCAL_PORT,
    CELL_PEER,
    CELL_PEER_PORT,
    CELL_DETAILS,
    CELL_COUNT,
};

enum {
    QUEUE_WIDTH = 6,
    ROWS_PER_RELEASE = 8192,
    /* Or one socket with a million descriptors would pad every other row to megabytes. */
    DETAILS_PADDING_MAX = 8192,
};

static const struct {
    const char *header;
    bool follows_space;
    bool right;
} cells[CELL_COUNT] = {
    {"Netid", false, false},       {"State", true, false},         {"Recv-Q", true, false},
    {"Send-Q", true, false},       {"Local Address:", true, true}, {"Port", false, false},
    {"Peer Address:", true, true}, {"Port", false, false},         {"Process", false, false},
};

/* Every cell's escaped text, each ended by a NUL, since no width is known before the last row. */
struct sheet {
    struct buffer text;
    size_t cell_start;
    enum cell next;
    size_t widths[CELL_COUNT];
    size_t details_padding; /* iproute2 settles this before it has measured the last row */
};

static void end_cell(struct sheet *sheet)
{
    size_t *width = &sheet->widths[sheet->next];
    *width = MAX(*width, sheet->text.length - sheet->cell_start);
    buffer_add_char(&sheet->text, '\0');
    sheet->cell_start = sheet->text.length;
    sheet->next = (sheet->next + 1) % CELL_COUNT;
}

/* For text of our own. */
static void add_cell(struct sheet *sheet, const char *text)
{
    buffer_add_text(&sheet->text, text);
    end_cell(sheet);
}

static void add_escaped_cell(struct sheet *sheet, const char *text)
{
    escape_text(&sheet->text, text, strlen(text));
    end_cell(sheet);
}

static void add_number_cell(struct sheet *sheet, uint32_t number)
{
    listing_add_number(&sheet->text, number);
    end_cell(sheet);
}

static const char *service_name(const struct socket_listing *listing,
                                const struct socket_entry *entry, unsigned port)
{
    if (port == 0)
        return "*";
    if (listing->is_numeric || (port >= listing->ephemeral.low && port <= listing->ephemeral.high))
        return NULL;
    enum port_space space = entry->kind == SOCKET_TCP   ? PORTS_TCP
                            : entry->kind == SOCKET_UDP ? PORTS_UDP
                                                        : PORTS_RAW;
    return port_name(&listing->port_names, space, port);
}

static void add_inet_end(struct sheet *sheet, const struct socket_listing *listing,
                         const struct socket_entry *entry, const struct endpoint *end)
{
    struct buffer *text = &sheet->text;
    if (entry->family == AF_INET) {
        buffer_add_text(text, address_format(&end->address).text);
    } else if (address_is_wildcard(&end->address) &&
               (entry->is_dual_stack || entry->is_from_proc)) {
        buffer_add_char(text, '*');
    } else {
        buffer_add_char(text, '[');
        buffer_add_text(text, address_format(&end->address).text);
        buffer_add_char(text, ']');
    }
    if (end == &entry->local && entry->interface) {
        struct short_text name = link_name(&listing->links, entry->interface);
        buffer_add_char(text, '%');
        escape_text(text, name.text, strlen(name.text));
    }
    add_cell(sheet, ":");
    const char *service = service_name(listing, entry, end->port);
    if (service)
        add_escaped_cell(sheet, service);
    else
        add_number_cell(sheet, end->port);
}

static void add_unix_end(struct sheet *sheet, const char *path, uint32_t inode)
{
    escape_text(&sheet->text, path ?: "*", strlen(path ?: "*"));
    add_cell(sheet, " ");
    add_number_cell(sheet, inode);
}

static struct short_text packet_protocol(unsigned protocol, bool is_numeric)
{
    static const struct {
        unsigned number;
        const char *name;
    } names[] = {
        {ETH_P_IP, "ip"},     {ETH_P_ARP, "arp"},      {ETH_P_RARP, "rarp"},
        {ETH_P_IPV6, "ipv6"}, {ETH_P_8021Q, "802.1Q"}, {ETH_P_8021AD, "802.1ad"},
        {ETH_P_LLDP, "LLDP"}, {ETH_P_802_2, "802_2"},
    };
    if (protocol == ETH_P_ALL)
        return short_text_of("*");
    for (size_t i = 0; !is_numeric && i < ARRAY_LENGTH(names); i++)
        if (names[i].number == protocol)
            return short_text_of("%s", names[i].name);
    return short_text_of("[%u]", protocol);
}

static struct short_text netlink_protocol(unsigned protocol, bool is_numeric)
{
    static const char *const names[] = {
        "rtnl",  "unused", "usersock",   "fw",        "tcpdiag", "nflog",  "xfrm",   "selinux",
        "iscsi", "audit",  "fiblookup",  "connector", "nft",     "ip6fw",  "dec-rt", "uevent",
        "genl",  NULL,     "scsi-trans", "ecryptfs",  "rdma",    "crypto",
    };
    if (!is_numeric && protocol < ARRAY_LENGTH(names) && names[protocol])
        return short_text_of("%s", names[protocol]);
    return short_text_of("%u", protocol);
}

static struct short_text protocol_text(const struct socket_entry *entry, bool is_numeric)
{
    return entry->family == AF_PACKET ? packet_protocol(entry->protocol, is_numeric)
                                      : netlink_protocol(entry->protocol, is_numeric);
}

static struct short_text binding_text(const struct socket_listing *listing,
                                      const struct socket_entry *entry)
{
    if (entry->family == AF_PACKET)
        return entry->interface ? link_name(&listing->links, entry->interface) : short_text_of("*");
    if (entry->local.port == 0 && !listing->is_numeric)
        return short_text_of("kernel");
    return short_text_of("%d", (int)entry->local.port);
}

/* /proc/net has no queues for a UNIX socket, and no backlog limit for a listener. */
static struct value queue_value(const struct socket_entry *entry, enum cell cell)
{
    if (entry->is_from_proc &&
        (entry->family == AF_UNIX || (cell == CELL_SEND && entry->state == SOCKET_LISTEN)))
        return UNKNOWN_VALUE;
    return value_uint(cell == CELL_SEND ? entry->send_queue : entry->receive_queue);
}

/* Nor does it say whom a UNIX socket is connected to. */
static struct value peer_port_value(const struct socket_entry *entry)
{
    return entry->is_from_proc && entry->family == AF_UNIX ? UNKNOWN_VALUE
                                                           : value_uint(entry->peer.port);
}

static void add_value_cell(struct sheet *sheet, struct value value)
{
    if (value.type == VALUE_UNKNOWN)
        add_cell(sheet, "?");
    else
        add_number_cell(sheet, value.count);
}

static void add_row(struct sheet *sheet, struct socket_listing *listing,
                    const struct socket_entry *entry)
{
    add_cell(sheet, socket_kind_name(entry->kind));
    add_cell(sheet, socket_state_name(entry->state));
    add_value_cell(sheet, queue_value(entry, CELL_RECEIVE));
    add_value_cell(sheet, queue_value(entry, CELL_SEND));
    if (socket_is_inet(entry)) {
        add_inet_end(sheet, listing, entry, &entry->local);
        add_inet_end(sheet, listing, entry, &entry->peer);
    } else if (entry->family == AF_UNIX) {
        add_unix_end(sheet, socket_path(&listing->table, entry), entry->local.port);
        add_cell(sheet, "* ");
        add_value_cell(sheet, peer_port_value(entry));
    } else {
        buffer_add_text(&sheet->text, protocol_text(entry, listing->is_numeric).text);
        add_cell(sheet, ":");
        add_escaped_cell(sheet, binding_text(listing, entry).text);
        add_cell(sheet, "*");
        add_cell(sheet, "");
    }
    listing_add_details(listing, entry, &sheet->text);
    end_cell(sheet);
}

static void write_sheet(const struct sheet *sheet, unsigned hidden_cells, struct output *out)
{
    size_t starts[CELL_COUNT], width = 0;
    for (enum cell cell = 0; cell < CELL_COUNT; cell++) {
        bool is_shown = !(hidden_cells & 1U << cell);
        starts[cell] = width + (is_shown && width && cells[cell].follows_space);
        width = starts[cell] + is_shown * sheet->widths[cell];
    }
    AUTO_FREE char *line = xcalloc(width + 1, 1);
    size_t padded = starts[CELL_DETAILS] + MIN(sheet->details_padding, DETAILS_PADDING_MAX);
    for (const char *text = sheet->text.data; text < sheet->text.data + sheet->text.length;) {
        size_t length = 0;
        memset(line, ' ', padded);
        for (enum cell cell = 0; cell < CELL_COUNT; cell++, text += length + 1) {
            length = strlen(text);
            if (!(hidden_cells & 1U << cell))
                memcpy(line + starts[cell] + cells[cell].right * (sheet->widths[cell] - length),
                       text, length);
        }
        /* On a terminal, blanks at the end would only wrap into empty lines. */
        size_t end = MAX(starts[CELL_DETAILS] + length, out->terminal ? 0 : padded);
        line[end] = '\n';
        output_raw(out, line, end + 1);
    }
}

void listing_write_text(struct socket_listing *listing, struct output *out)
{
    struct sheet sheet = {.widths = {[CELL_RECEIVE] = QUEUE_WIDTH, [CELL_SEND] = QUEUE_WIDTH}};
    for (enum cell cell = 0; !listing->hide_header && cell < CELL_COUNT; cell++)
        add_cell(&sheet, cells[cell].header);
    sheet.details_padding = sheet.widths[CELL_DETAILS];
    struct socket_entry *entries = listing->table.items;
    for (size_t row = 0; row < listing->table.count; row++) {
        sheet.details_padding = sheet.widths[CELL_DETAILS];
        add_row(&sheet, listing, &entries[row]);
        /* The text grows as the table shrinks. */
        if (row % ROWS_PER_RELEASE == ROWS_PER_RELEASE - 1)
            memory_release(entries, row * sizeof(*entries));
    }
    listing->table.count = 0;
    bool hide_state = __builtin_popcount(listing->query.states) == 1;
    if (sheet.text.data)
        write_sheet(&sheet, listing->hide_kind << CELL_KIND | hide_state << CELL_STATE, out);
    buffer_free(&sheet.text);
}

static void record_ends(const struct socket_listing *listing, const struct socket_entry *entry,
                        struct output *out)
{
    struct address_text local, peer;
    struct short_text protocol;
    struct value local_address = NO_VALUE, peer_address = NO_VALUE;
    if (socket_is_inet(entry)) {
        local = address_format(&entry->local.address);
        peer = address_format(&entry->peer.address);
        local_address = value_text(local.text);
        peer_address = value_text(peer.text);
    } else if (entry->family == AF_UNIX) {
        local_address = value_optional_text(socket_path(&listing->table, entry));
    } else {
        protocol = protocol_text(entry, false);
        local_address = value_text(protocol.text);
    }
    record_field(out, "local_address", local_address);
    record_field(out, "local_port", value_uint(entry->local.port));
    record_field(out, "peer_address", peer_address);
    record_field(out, "peer_port", peer_port_value(entry));
    if (entry->interface)
        record_field(out, "interface",
                     value_text(link_name(&listing->links, entry->interface).text));
}

void listing_write_json(struct socket_listing *listing, struct output *out)
{
    record_begin_array(out, NULL);
    VEC_FOREACH (entry, &listing->table) {
        record_begin_object(out, NULL);
        record_field(out, "netid", value_text(socket_kind_name(entry->kind)));
        record_field(out, "state", value_text(socket_state_name(entry->state)));
        record_field(out, "recv_q", queue_value(entry, CELL_RECEIVE));
        record_field(out, "send_q", queue_value(entry, CELL_SEND));
        record_ends(listing, entry, out);
        listing_record_details(listing, entry, out);
        record_end(out);
    }
    record_end(out);
}
