/* ip neighbour */
#include "applets/net/ip/view.h"

#include <linux/neighbour.h>

#include "kernel/procfs.h"
#include "output/record.h"

enum {
    /* NUD_NONE is 0, and so needs a bit of its own to be selected by. */
    STATELESS = 1 << 8,
    EVERY_STATE = 2 * STATELESS - 1,
};

struct neighbour_selector {
    int device;
    unsigned states;
    struct ip_prefix prefix;
};

static void write_use(struct ip_view *view, struct attributes attributes)
{
    struct nda_cacheinfo cache;
    if (attribute_copy(attributes, NDA_CACHEINFO, &cache, sizeof(cache))) {
        unsigned used = ticks_to_usec(cache.ndm_used) / USEC_PER_SEC;
        unsigned confirmed = ticks_to_usec(cache.ndm_confirmed) / USEC_PER_SEC;
        unsigned updated = ticks_to_usec(cache.ndm_updated) / USEC_PER_SEC;
        if (cache.ndm_refcnt) {
            ip_number(view, "refcnt", NULL, cache.ndm_refcnt);
            output_text(view->out, " ref %u", cache.ndm_refcnt);
        }
        ip_number(view, "used", NULL, used);
        ip_number(view, "confirmed", NULL, confirmed);
        ip_number(view, "updated", NULL, updated);
        output_text(view->out, " used %u/%u/%u", used, confirmed, updated);
    }
    ip_number_from(view, "probes", "probes", attributes, NDA_PROBES);
}

static void write_state(struct ip_view *view, const struct ndmsg *header,
                        struct attributes attributes)
{
    static const struct named flags[] = {
        {NTF_ROUTER, "router"},
        {NTF_PROXY, "proxy"},
        {NTF_EXT_LEARNED, "extern_learn"},
        {NTF_OFFLOADED, "offload"},
        {0},
    };
    static const struct named states[] = {
        {NUD_INCOMPLETE, "INCOMPLETE"}, {NUD_REACHABLE, "REACHABLE"}, {NUD_STALE, "STALE"},
        {NUD_DELAY, "DELAY"},           {NUD_PROBE, "PROBE"},         {NUD_FAILED, "FAILED"},
        {NUD_NOARP, "NOARP"},           {NUD_PERMANENT, "PERMANENT"}, {0},
    };
    for (const struct named *flag = flags; flag->name; flag++)
        if (header->ndm_flags & flag->number)
            ip_flag(view, flag->name, NO_VALUE);
    if (view->statistics)
        write_use(view, attributes);
    if (header->ndm_state)
        ip_flag_list(view, "state", states, header->ndm_state);
    uint64_t protocol = attribute_or_zero(attributes, NDA_PROTOCOL);
    if (protocol)
        ip_word(view, "protocol", "proto", ip_name_of(ip_protocols, protocol).text);
}

static void write_neighbour(struct ip_view *view, const struct neighbour_selector *selector,
                            struct nlmsghdr *message)
{
    const struct ndmsg *header = nlmsg_data(message);
    struct attributes attributes = message_attributes(message, sizeof(*header));
    if (!attributes.first)
        return;
    struct ip_address address = ip_attribute_address(attributes, NDA_DST, header->ndm_family);
    bool always_shows = header->ndm_flags & (NTF_PROXY | NTF_EXT_LEARNED);
    if (!address.family || (view->family && view->family != address.family) ||
        (selector->device && selector->device != header->ndm_ifindex) ||
        !(always_shows || selector->states & (header->ndm_state ?: STATELESS)) ||
        (selector->prefix.bits && !prefix_contains(&selector->prefix, &address)))
        return;

    const struct link *link = link_by_index(&view->links, header->ndm_ifindex);
    struct short_text device = link_name(&view->links, header->ndm_ifindex);
    struct hardware_text hardware =
        ip_hardware_address(attributes, NDA_LLADDR, link ? link->type : 0);
    record_begin_object(view->out, NULL);
    ip_word(view, "dst", view->brief ? NULL : "", address_format(&address).text);
    ip_word(view, "dev", view->brief ? NULL : "dev", selector->device ? NULL : device.text);
    ip_word(view, "lladdr", view->brief ? NULL : "lladdr", *hardware.text ? hardware.text : NULL);
    if (view->brief)
        output_text(view->out, "%-39s %s%s", address_format(&address).text,
                    selector->device ? "" : short_text_of("%-16s ", device.text).text,
                    hardware.text);
    else
        write_state(view, header, attributes);
    output_newline(view->out);
    record_end(view->out);
}

static int take_selector(struct ip_view *view, struct neighbour_selector *selector)
{
    static const struct named states[] = {
        {EVERY_STATE, "all"},
        {NUD_PERMANENT, "permanent"},
        {NUD_NOARP, "noarp"},
        {NUD_REACHABLE, "reachable"},
        {NUD_STALE, "stale"},
        {STATELESS, "none"},
        {NUD_INCOMPLETE, "incomplete"},
        {NUD_DELAY, "delay"},
        {NUD_PROBE, "probe"},
        {NUD_FAILED, "failed"},
        {0},
    };
    if (ip_take(view, "dev"))
        return ip_take_device(view, &selector->device);
    if (!ip_take(view, "nud")) {
        ip_take(view, "to");
        return ip_take_prefix(view, &selector->prefix);
    }
    int64_t state = 0;
    int result = ip_take_named(view, states, &state);
    selector->states |= state;
    return result;
}

int ip_show_neighbours(struct ip_view *view)
{
    struct neighbour_selector selector = {0};
    int result = 0;
    while (result == 0 && *view->words)
        result = take_selector(view, &selector);
    selector.states = selector.states ?: EVERY_STATE & ~(NUD_NOARP | STATELESS);
    AUTO(message_list_free) struct message_list messages = {0};
    result = result ?: ip_dump(view, RTM_GETNEIGH, AF_UNSPEC, sizeof(struct ndmsg), &messages);
    if (result < 0)
        return result;
    record_begin_array(view->out, NULL);
    VEC_FOREACH (message, &messages)
        write_neighbour(view, &selector, *message);
    record_end(view->out);
    return 0;
}
