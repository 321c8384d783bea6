#include "trace/probes/drops/rows.h"

#include <net/ethernet.h>

#include "base/alloc.h"

static char *protocol_name(const struct drop_flow *flow)
{
    static const char *const names[UINT8_MAX + 1] = {
        [IPPROTO_ICMP] = "icmp", [IPPROTO_IGMP] = "igmp",    [IPPROTO_TCP] = "tcp",
        [IPPROTO_UDP] = "udp",   [IPPROTO_GRE] = "gre",      [IPPROTO_ESP] = "esp",
        [IPPROTO_SCTP] = "sctp", [IPPROTO_ICMPV6] = "icmp6",
    };
    if (flow->family)
        return names[flow->protocol] ? xstrdup(names[flow->protocol])
                                     : xasprintf("ip-%u", flow->protocol);
    switch (flow->ethertype) {
    case 0:
        return NULL;
    case ETHERTYPE_ARP:
        return xstrdup("arp");
    case ETHERTYPE_IP:
        return xstrdup("ip");
    case ETHERTYPE_IPV6:
        return xstrdup("ip6");
    default:
        return xasprintf("0x%04x", flow->ethertype);
    }
}

static struct endpoint endpoint_of(int family, const void *address, uint16_t port)
{
    return family ? (struct endpoint){address_of(family, address), port} : (struct endpoint){0};
}

void drop_rows_add(struct drop_rows *rows, const struct trace_event *where,
                   const struct drop_cause *cause, const struct drop_key *key,
                   const struct drop_count *count)
{
    bool is_harmless = drop_is_harmless(cause->harmless_for, key->flags);
    /* A function can drop at several addresses, so the name's one copy stands for the cause. */
    struct drop_key same = {
        .cause = (uintptr_t)cause->name,
        .network.id = key->network.id,
        .flags = (key->flags & (DROP_HAS_PORTS | DROP_IS_MERGED)) | (is_harmless ? DROP_IS_ANY : 0),
        .flow = key->flow,
    };
    uint64_t first_usec = count->first_nsec / NSEC_PER_USEC;
    uint32_t number = intern(&rows->keys, &same, sizeof(same));
    if (number == rows->count) {
        const struct drop_flow *flow = &key->flow;
        AUTO_FREE char *protocol = protocol_name(flow);
        VEC_PUSH(rows, {
                           .base = {.time_usec = first_usec,
                                    .owner = where->owner,
                                    .container = where->container},
                           .reason = cause->name,
                           .is_function = cause->is_function,
                           .meaning = is_harmless ? NULL : cause->meaning,
                           .is_harmless = is_harmless,
                           .is_merged = key->flags & DROP_IS_MERGED,
                           .protocol = intern_text(&rows->protocols, protocol),
                           .source = endpoint_of(flow->family, flow->source, flow->source_port),
                           .destination =
                               endpoint_of(flow->family, flow->destination, flow->destination_port),
                           .has_ports = key->flags & DROP_HAS_PORTS,
                       });
    }
    struct drop_event *event = &rows->items[number];
    event->packets += count->packets;
    event->base.time_usec = MIN(event->base.time_usec, first_usec);
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct trace_event *)a)->time_usec,
                   ((const struct trace_event *)b)->time_usec);
}

void drop_rows_report(struct drop_rows *rows, const struct probe_run *run)
{
    VEC_SORT(rows, compare_times);
    VEC_FOREACH (event, rows)
        probe_report(run, &event->base);
    intern_free(&rows->keys);
    intern_free(&rows->protocols);
    VEC_FREE(rows);
}
