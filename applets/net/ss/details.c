/* What follows the peer's address: owners, timers, identifiers and memory. */
#include "applets/net/ss/listing.h"

#include <inttypes.h>
#include <linux/inet_diag.h>
#include <linux/netlink_diag.h>
#include <linux/packet_diag.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/sysmacros.h>

#include "applets/net/ss/tcp_info.h"
#include "kernel/cgroup_by_id.h"
#include "output/escape.h"
#include "output/record.h"

void listing_add_number(struct buffer *text, uint32_t number)
{
    char digits[10];
    size_t start = sizeof(digits);
    do
        digits[--start] = '0' + number % 10;
    while (number /= 10);
    buffer_add(text, digits + start, sizeof(digits) - start);
}

static void add_escaped(struct buffer *text, const char *raw)
{
    escape_text(text, raw, strlen(raw));
}

static void add_owners(const struct socket_listing *listing, const struct socket_entry *entry,
                       struct buffer *text)
{
    const struct socket_hold *holds;
    size_t count = socket_owners_of(&listing->owners, entry, &holds);
    for (size_t i = 0; i < count; i++) {
        const struct socket_owner *owner = &listing->owners.items[holds[i].process];
        buffer_add_text(text, i == 0 ? " users:((\"" : ",(\"");
        add_escaped(text, owner->comm);
        buffer_add_text(text, "\",pid=");
        listing_add_number(text, owner->pid);
        buffer_add_text(text, ",fd=");
        listing_add_number(text, holds[i].fd);
        if (owner->container && !owner->is_member) {
            buffer_add_text(text, ",container=");
            add_escaped(text, owner->container);
        } else if (!owner->is_member && !listing->is_for_self) {
            buffer_add_text(text, ",host");
        }
        buffer_add_text(text, i + 1 < count ? ")" : "))");
    }
}

static void record_owners(const struct socket_listing *listing, const struct socket_entry *entry,
                          struct output *out)
{
    const struct socket_hold *holds;
    size_t count = socket_owners_of(&listing->owners, entry, &holds);
    if (!listing->with_owners) {
        record_field(out, "processes", NO_VALUE);
        return;
    }
    record_begin_array(out, "processes");
    for (size_t i = 0; i < count; i++) {
        const struct socket_owner *owner = &listing->owners.items[holds[i].process];
        record_begin_object(out, NULL);
        record_field(out, "pid", value_int(owner->pid));
        record_field(out, "host_pid", value_int(owner->host_pid));
        record_field(out, "comm", value_text(owner->comm));
        record_field(out, "fd", value_int(holds[i].fd));
        record_field(out, "container", value_optional_text(owner->container));
        record_end(out);
    }
    record_end(out);
}

static const char *timer_name(const struct socket_entry *entry)
{
    static const char *const names[] = {"off", "on", "keepalive", "timewait", "persist", "delack"};
    return entry->timer < ARRAY_LENGTH(names) ? names[entry->timer] : "unknown";
}

/* "119min", "1min5sec", "59sec", and iproute2's "1.200ms" for 1.2 s. */
static void add_timer(const struct socket_entry *entry, struct buffer *text)
{
    unsigned minutes = entry->timer_msec / 60000;
    unsigned seconds = minutes > 9 ? 0 : entry->timer_msec / 1000 % 60;
    unsigned rest = entry->timer_msec >= 10000 ? 0 : entry->timer_msec % 1000;
    buffer_printf(text, " timer:(%s,", timer_name(entry));
    if (minutes)
        buffer_printf(text, "%umin", minutes);
    if (seconds)
        buffer_printf(text, "%u%s", seconds, rest ? "." : "sec");
    if (rest)
        buffer_printf(text, "%03ums", rest);
    buffer_printf(text, ",%u)", entry->retransmits);
}

/* NULL if the kernel names none. */
static const char *cgroup_of(struct socket_listing *listing, struct attributes attributes)
{
    uint64_t id = attribute_or_zero(attributes, INET_DIAG_CGROUP_ID);
    if (id && id != listing->cgroup_id &&
        cgroup_path_by_id(&listing->host->cgroups.mounts[CGROUP_UNIFIED], id,
                          &listing->cgroup_path) < 0) {
        buffer_set_length(&listing->cgroup_path, 0);
        buffer_printf(&listing->cgroup_path, "unreachable:%" PRIx64, id);
    }
    listing->cgroup_id = id ?: listing->cgroup_id;
    return id ? buffer_text(&listing->cgroup_path) : NULL;
}

static void add_identity(const struct socket_entry *entry, struct buffer *text)
{
    if (entry->uid)
        buffer_printf(text, " uid:%u", entry->uid);
    buffer_printf(text, " ino:%u", entry->inode);
    if (!entry->is_from_proc)
        buffer_printf(text, " sk:%" PRIx64, entry->cookie);
}

static void add_shutdown(struct attributes attributes, int type, struct buffer *text)
{
    uint64_t mask;
    if (attribute_number(attributes, type, &mask))
        buffer_printf(text, " %c-%c", mask & 1 ? '-' : '<', mask & 2 ? '-' : '>');
}

static void add_inet_details(struct socket_listing *listing, struct attributes attributes,
                             struct buffer *text)
{
    uint64_t mark = attribute_or_zero(attributes, INET_DIAG_MARK), v6_only;
    if (mark)
        buffer_printf(text, " fwmark:0x%" PRIx64, mark);
    const char *cgroup = cgroup_of(listing, attributes);
    if (cgroup) {
        buffer_add_text(text, " cgroup:");
        add_escaped(text, cgroup);
    }
    if (attribute_number(attributes, INET_DIAG_SKV6ONLY, &v6_only))
        buffer_printf(text, " v6only:%" PRIu64, v6_only);
    add_shutdown(attributes, INET_DIAG_SHUTDOWN, text);
}

static void add_unix_details(struct attributes attributes, struct buffer *text)
{
    add_shutdown(attributes, UNIX_DIAG_SHUTDOWN, text);
    struct unix_diag_vfs file;
    /* The kernel's own 12:20 device number, split as iproute2 splits it. */
    if (attribute_copy(attributes, UNIX_DIAG_VFS, &file, sizeof(file)))
        buffer_printf(text, " ino:%u dev:%u/%u", file.udiag_vfs_ino, major(file.udiag_vfs_dev),
                      minor(file.udiag_vfs_dev));
    const uint32_t *waiting = attribute_data(attributes, UNIX_DIAG_ICONS, 0);
    if (waiting)
        buffer_add_text(text, " peers:");
    for (int i = 0; waiting && i < attribute_size(attributes, UNIX_DIAG_ICONS) / 4; i++)
        buffer_printf(text, " %u", waiting[i]);
}

static void add_packet_details(const struct socket_listing *listing, struct attributes attributes,
                               struct buffer *text)
{
    static const char *const flags[] = {"running", "auxdata", "origdev", "vnethdr", "loss"};
    struct packet_diag_info info;
    if (!attribute_copy(attributes, PACKET_DIAG_INFO, &info, sizeof(info)))
        return;
    buffer_printf(text, "%sver:%u cpy_thresh:%u flags( ", listing->one_line ? " " : "\n\t",
                  info.pdi_version, info.pdi_copy_thresh);
    for (size_t bit = 0; bit < ARRAY_LENGTH(flags); bit++)
        if (info.pdi_flags & 1U << bit)
            buffer_printf(text, "%s%s", bit ? " " : "", flags[bit]);
    buffer_add_text(text, info.pdi_flags ? " )" : "0 )");
}

static const struct {
    const char *label;
    const char *key;
} memory_fields[] = {
    {"r", "receive_bytes"},     {"rb", "receive_limit_bytes"}, {"t", "send_bytes"},
    {"tb", "send_limit_bytes"}, {"f", "reserved_bytes"},       {"w", "queued_bytes"},
    {"o", "options_bytes"},     {"bl", "backlog_bytes"},       {"d", "drops"},
};

/* Returns how many of memory_fields the kernel gave. */
static size_t memory_of(const struct socket_entry *entry, struct attributes attributes,
                        const uint32_t **values)
{
    int type = socket_is_inet(entry)        ? INET_DIAG_SKMEMINFO
               : entry->family == AF_UNIX   ? UNIX_DIAG_MEMINFO
               : entry->family == AF_PACKET ? PACKET_DIAG_MEMINFO
                                            : NETLINK_DIAG_MEMINFO;
    *values = attribute_data(attributes, type, 0);
    size_t count = *values ? attribute_size(attributes, type) / sizeof(**values) : 0;
    return MIN(count, ARRAY_LENGTH(memory_fields));
}

static void add_memory(const struct socket_listing *listing, const struct socket_entry *entry,
                       struct buffer *text)
{
    const uint32_t *values = NULL;
    struct attributes attributes = socket_attributes(&listing->table, entry);
    size_t count = listing->query.with_memory ? memory_of(entry, attributes, &values) : 0;
    for (size_t i = 0; i < count; i++)
        buffer_printf(text, "%s%s%u%s", i ? "," : " skmem:(", memory_fields[i].label, values[i],
                      i + 1 < count ? "" : ")");
}

static void add_inet(struct socket_listing *listing, const struct socket_entry *entry,
                     struct attributes attributes, struct buffer *text)
{
    const struct socket_query *query = &listing->query;
    if (listing->with_timers && entry->timer)
        add_timer(entry, text);
    if (query->with_details) {
        add_identity(entry, text);
        add_inet_details(listing, attributes, text);
    }
    bool with_tcp_info = query->with_tcp_info && entry->kind == SOCKET_TCP;
    if ((query->with_memory || with_tcp_info) && !listing->one_line && !entry->is_from_proc)
        buffer_add_text(text, "\n\t");
    add_memory(listing, entry, text);
    if (with_tcp_info)
        tcp_info_add(attributes, listing->with_timers, listing->is_numeric, text);
}

void listing_add_details(struct socket_listing *listing, const struct socket_entry *entry,
                         struct buffer *text)
{
    struct attributes attributes = socket_attributes(&listing->table, entry);
    bool with_details = listing->query.with_details;
    add_owners(listing, entry, text);
    if (socket_is_inet(entry)) {
        add_inet(listing, entry, attributes, text);
    } else if (entry->family == AF_UNIX) {
        add_memory(listing, entry, text);
        if (with_details)
            add_unix_details(attributes, text);
    } else if (entry->family == AF_PACKET) {
        if (with_details) {
            add_identity(entry, text);
            add_packet_details(listing, attributes, text);
        }
        add_memory(listing, entry, text);
    } else {
        uint32_t groups;
        attribute_copy(attributes, NETLINK_DIAG_GROUPS, &groups, sizeof(groups));
        if (with_details && !entry->is_from_proc)
            buffer_printf(text, " sk=0 cb=0 groups=0x%08x", groups);
        if (listing->query.with_memory)
            buffer_add_char(text, '\t');
        add_memory(listing, entry, text);
    }
}

static void record_identity(struct socket_listing *listing, const struct socket_entry *entry,
                            struct attributes attributes, struct output *out)
{
    record_field(out, "inode", value_uint(entry->inode));
    record_field(out, "cookie", entry->is_from_proc ? NO_VALUE : value_uint(entry->cookie));
    if (!socket_is_inet(entry))
        return;
    /* The kernel gives 0 for a socket that no longer has a file. */
    record_field(out, "host_uid", entry->inode ? value_uint(entry->uid) : NO_VALUE);
    record_field(out, "cgroup", value_optional_text(cgroup_of(listing, attributes)));
}

void listing_record_details(struct socket_listing *listing, const struct socket_entry *entry,
                            struct output *out)
{
    struct attributes attributes = socket_attributes(&listing->table, entry);
    record_owners(listing, entry, out);
    if (listing->with_timers && entry->timer) {
        record_begin_object(out, "timer");
        record_field(out, "name", value_text(timer_name(entry)));
        record_field(out, "expires_usec", value_uint(entry->timer_msec * USEC_PER_MSEC));
        record_field(out, "retransmits", value_uint(entry->retransmits));
        record_end(out);
    }
    if (listing->query.with_details)
        record_identity(listing, entry, attributes, out);
    const uint32_t *values = NULL;
    size_t count = listing->query.with_memory ? memory_of(entry, attributes, &values) : 0;
    if (count) {
        record_begin_object(out, "memory");
        for (size_t i = 0; i < count; i++)
            record_field(out, memory_fields[i].key, value_uint(values[i]));
        record_end(out);
    }
    if (listing->query.with_tcp_info && entry->kind == SOCKET_TCP)
        tcp_info_record(attributes, out);
}
