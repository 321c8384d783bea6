/*
 * ss -s. iproute2 builds its "TCP:" line from the kernel's counts of allocated and orphaned
 * sockets, which are the whole host's in any namespace. Here that line is the namespace's own.
 */
#include "applets/net/ss/listing.h"

#include <inttypes.h>

#include "collect/net/sockets.h"
#include "output/record.h"

enum {
    ROW_RAW,
    ROW_UDP,
    ROW_TCP,
    ROW_INET,
    ROW_FRAG,
    ROW_COUNT,
};

static const struct {
    const char *label;
    const char *key;
} rows[ROW_COUNT] = {
    {"RAW", "raw"}, {"UDP", "udp"}, {"TCP", "tcp"}, {"INET", "inet"}, {"FRAG", "frag"},
};

struct summary {
    uint64_t total, established, orphaned, time_wait;
    uint64_t ipv4[ROW_COUNT], ipv6[ROW_COUNT];
};

static bool is_orphan(const struct socket_entry *entry, const char *path, const void *context)
{
    (void)path, (void)context;
    /* What lingers in FIN-WAIT-2 under the time-wait timer is no longer a whole socket. */
    enum {
        TIME_WAIT_TIMER = 3
    };
    return entry->inode == 0 && entry->timer != TIME_WAIT_TIMER;
}

static int collect(const struct target *target, struct summary *summary, struct error *err)
{
    const struct socket_query closing = {
        .kinds = SOCKET_BIT(SOCKET_TCP),
        .states = SOCKET_BIT(SOCKET_FIN_WAIT_1) | SOCKET_BIT(SOCKET_FIN_WAIT_2) |
                  SOCKET_BIT(SOCKET_LAST_ACK) | SOCKET_BIT(SOCKET_CLOSING),
        .accept = is_orphan,
    };
    AUTO(net_counters_free) struct net_counters counters = {0};
    AUTO(socket_table_free) struct socket_table orphans = {0};
    int result = target_read_sockstat(target, &counters, err)
                     ?: target_read_net_counters(target, &counters, err)
                            ?: target_read_sockets(target, &closing, &orphans, err);
    *summary = (struct summary){
        .total = net_counter(&counters, "sockets.used").value,
        .established = net_counter(&counters, "TcpCurrEstab").value,
        .orphaned = orphans.count,
        .time_wait = net_counter(&counters, "TCP.tw").value,
    };
    /* The IPv6 figures are missing only from a kernel that has no such sockets. */
    for (size_t row = 0; row < ROW_COUNT; row++) {
        const char *label = rows[row].label;
        summary->ipv4[row] += net_counter(&counters, short_text_of("%s.inuse", label).text).value;
        summary->ipv6[row] += net_counter(&counters, short_text_of("%s6.inuse", label).text).value;
        if (row < ROW_INET) {
            summary->ipv4[ROW_INET] += summary->ipv4[row];
            summary->ipv6[ROW_INET] += summary->ipv6[row];
        }
    }
    return result;
}

static void write_summary(const struct summary *summary, struct output *out)
{
    record_begin_object(out, NULL);
    record_field(out, "total", value_uint(summary->total));
    record_field(out, "established", value_uint(summary->established));
    record_field(out, "orphaned", value_uint(summary->orphaned));
    record_field(out, "time_wait", value_uint(summary->time_wait));
    output_line(out, "Total: %" PRIu64, summary->total);
    output_line(out,
                "TCP:   %" PRIu64 " (estab %" PRIu64 ", closed %" PRIu64 ", orphaned %" PRIu64
                ", timewait %" PRIu64 ")",
                summary->ipv4[ROW_TCP] + summary->ipv6[ROW_TCP] + summary->time_wait,
                summary->established, summary->time_wait, summary->orphaned, summary->time_wait);
    output_newline(out);
    output_line(out, "Transport Total     IP        IPv6");
    for (size_t row = 0; row < ROW_COUNT; row++) {
        uint64_t ipv4 = summary->ipv4[row], ipv6 = summary->ipv6[row];
        record_begin_object(out, rows[row].key);
        record_field(out, "ipv4", value_uint(ipv4));
        record_field(out, "ipv6", value_uint(ipv6));
        record_end(out);
        output_text(out, "%s", rows[row].label);
        output_tab(out);
        output_line(out, "  %-9" PRIu64 " %-9" PRIu64 " %-9" PRIu64, ipv4 + ipv6, ipv4, ipv6);
    }
    output_newline(out);
    record_end(out);
}

int listing_write_summary(struct invocation *call)
{
    struct summary summary;
    int result = collect(call->target, &summary, call->err);
    if (result == 0)
        write_summary(&summary, call->out);
    return result;
}
