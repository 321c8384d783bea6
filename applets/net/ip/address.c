/* ip address */
#include "applets/net/ip/view.h"
#include "output/record.h"

#include <fnmatch.h>

struct address_selector {
    struct link_selector link;
    int64_t scope; /* -1 for any */
    struct ip_prefix prefix;
    const char *label;
};

struct assigned {
    struct ifaddrmsg header;
    struct attributes attributes;
    struct ip_address local, peer;
    size_t order;
    bool is_selected;
};

struct assigned_list {
    VEC_OF(struct assigned);
};

static void write_flags(struct ip_view *view, const struct assigned *address)
{
    static const struct named names[] = {
        {IFA_F_NODAD, "nodad"},
        {IFA_F_OPTIMISTIC, "optimistic"},
        {IFA_F_DADFAILED, "dadfailed"},
        {IFA_F_HOMEADDRESS, "home"},
        {IFA_F_DEPRECATED, "deprecated"},
        {IFA_F_TENTATIVE, "tentative"},
        {IFA_F_PERMANENT, "dynamic"},
        {IFA_F_MANAGETEMPADDR, "mngtmpaddr"},
        {IFA_F_NOPREFIXROUTE, "noprefixroute"},
        {IFA_F_MCAUTOJOIN, "autojoin"},
        {IFA_F_STABLE_PRIVACY, "stable-privacy"},
        {0},
    };
    uint64_t flags = address->header.ifa_flags;
    attribute_number(address->attributes, IFA_FLAGS, &flags);
    flags ^= IFA_F_PERMANENT;
    if (flags & IFA_F_SECONDARY)
        ip_flag(view, address->local.family == AF_INET ? "secondary" : "temporary",
                value_bool(true));
    for (const struct named *flag = names; flag->name; flag++)
        if (flags & flag->number)
            ip_flag(view, flag->name, value_bool(true));
}

static void write_lifetime(struct ip_view *view, const char *key, const char *label,
                           uint32_t seconds)
{
    ip_number(view, key, NULL, seconds);
    output_text(view->out, "%s %s", label,
                seconds == UINT32_MAX ? "forever" : short_text_of("%usec", seconds).text);
}

static void write_address(struct ip_view *view, const struct link *link,
                          const struct assigned *address)
{
    struct attributes attributes = address->attributes;
    int family = address->local.family;
    if (!view->brief) {
        if (view->one_line)
            output_text(view->out, "%d: %s", link->index, link->name);
        ip_word(view, "family", "   ", family == AF_INET ? "inet" : "inet6");
    }
    ip_word(view, "local", NULL, address_format(&address->local).text);
    output_text(view->out, "%s", address_format(&address->local).text);
    if (address->peer.family &&
        memcmp(&address->peer, &address->local, sizeof(address->peer)) != 0) {
        ip_word(view, "address", NULL, address_format(&address->peer).text);
        output_text(view->out, " peer %s", address_format(&address->peer).text);
    }
    ip_number(view, "prefixlen", NULL, address->header.ifa_prefixlen);
    output_text(view->out, "/%u ", address->header.ifa_prefixlen);
    ip_number_from(view, "metric", "metric", attributes, IFA_RT_PRIORITY);
    if (view->brief)
        return;

    ip_address_from(view, "broadcast", "brd", attributes, IFA_BROADCAST, family);
    ip_word(view, "scope", "scope", ip_name_of(ip_scopes, address->header.ifa_scope).text);
    write_flags(view, address);
    const char *label = attribute_text(attributes, IFA_LABEL);
    ip_word(view, "label", NULL, label);
    output_text(view->out, "%s", label ?: "");
    struct ifa_cacheinfo times;
    if (attribute_copy(attributes, IFA_CACHEINFO, &times, sizeof(times))) {
        ip_break(view, "       ");
        write_lifetime(view, "valid_life_time", "valid_lft", times.ifa_valid);
        write_lifetime(view, "preferred_life_time", " preferred_lft", times.ifa_prefered);
    }
    output_newline(view->out);
}

static int compare_addresses(const void *a, const void *b)
{
    const struct assigned *first = a, *second = b;
    return COMPARE(first->header.ifa_index, second->header.ifa_index)
               ?: COMPARE(first->order, second->order);
}

static void select_addresses(const struct ip_view *view, const struct address_selector *selector,
                             const struct message_list *messages, struct assigned_list *addresses)
{
    VEC_FOREACH (message, messages) {
        struct attributes attributes = message_attributes(*message, sizeof(struct ifaddrmsg));
        if (!attributes.first)
            continue;
        const struct ifaddrmsg *header = nlmsg_data(*message);
        struct ip_address peer = ip_attribute_address(attributes, IFA_ADDRESS, header->ifa_family);
        struct ip_address local = ip_attribute_address(attributes, IFA_LOCAL, header->ifa_family);
        local = local.family ? local : peer;
        struct short_text device = link_name(&view->links, header->ifa_index);
        const char *label = attribute_text(attributes, IFA_LABEL) ?: device.text;
        bool is_selected = (!view->family || view->family == local.family) &&
                           (selector->scope < 0 || selector->scope == header->ifa_scope) &&
                           (!selector->prefix.bits || prefix_contains(&selector->prefix, &local)) &&
                           (!selector->label || fnmatch(selector->label, label, 0) == 0);
        if (local.family)
            VEC_PUSH(addresses, {*header, attributes, local, peer, addresses->count, is_selected});
    }
    VEC_SORT(addresses, compare_addresses);
}

static void write_interface(struct ip_view *view, const struct address_selector *selector,
                            const struct link *link, const struct assigned *addresses, size_t count)
{
    bool is_shown = count == 0 && !view->family && !selector->label;
    for (size_t i = 0; i < count; i++)
        is_shown |= addresses[i].is_selected;
    if (!is_shown)
        return;
    bool has_heading = view->out->json || !(view->one_line || selector->label);
    record_begin_object(view->out, NULL);
    if (view->brief || has_heading)
        ip_write_link(view, link, true);
    if (!view->brief && has_heading)
        output_newline(view->out);
    record_begin_array(view->out, "addr_info");
    for (size_t i = 0; i < count; i++) {
        if (!addresses[i].is_selected)
            continue;
        record_begin_object(view->out, NULL);
        write_address(view, link, &addresses[i]);
        record_end(view->out);
    }
    record_end(view->out);
    if (view->statistics && !view->brief)
        ip_write_link_statistics(view, link);
    if (view->statistics || view->brief)
        output_newline(view->out);
    record_end(view->out);
}

static int parse_selector(struct ip_view *view, struct address_selector *selector)
{
    int result = 0;
    while (result == 0 && *view->words)
        result = ip_take(view, "scope")   ? ip_take_named(view, ip_scopes, &selector->scope)
                 : ip_take(view, "to")    ? ip_take_prefix(view, &selector->prefix)
                 : ip_take(view, "label") ? ip_take_value(view, &selector->label)
                                          : ip_take_link_selector(view, &selector->link);
    return result;
}

int ip_show_addresses(struct ip_view *view)
{
    struct address_selector selector = {.scope = -1};
    AUTO(message_list_free) struct message_list messages = {0};
    int result = parse_selector(view, &selector)
                     ?: ip_dump(view, RTM_GETADDR, AF_UNSPEC, sizeof(struct ifaddrmsg), &messages);
    if (result < 0)
        return result;
    struct assigned_list addresses = {0};
    select_addresses(view, &selector, &messages, &addresses);

    size_t next = 0;
    record_begin_array(view->out, NULL);
    VEC_FOREACH (link, &view->links) {
        while (next < addresses.count && (int)addresses.items[next].header.ifa_index < link->index)
            next++;
        size_t first = next;
        while (next < addresses.count && (int)addresses.items[next].header.ifa_index == link->index)
            next++;
        if (ip_link_is_selected(&selector.link, link))
            write_interface(view, &selector, link, next > first ? &addresses.items[first] : NULL,
                            next - first);
    }
    record_end(view->out);
    VEC_FREE(&addresses);
    return 0;
}
