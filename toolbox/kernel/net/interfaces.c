#include "kernel/net/interfaces.h"

#include <linux/if_ether.h>
#include <linux/neighbour.h>

#include "base/text.h"
#include "kernel/net/links.h"

static uint64_t hardware_address(struct attributes attributes, int type)
{
    uint64_t number = 0;
    if (attribute_size(attributes, type) == ETH_ALEN)
        attribute_copy(attributes, type, &number, ETH_ALEN);
    return number;
}

int interface_addresses_read(struct nl_sock *route, struct interface_addresses *addresses)
{
    AUTO_LINKS struct link_list links = {0};
    AUTO(message_list_free) struct message_list messages = {0};
    const struct ifaddrmsg any = {0};
    const struct netlink_request request = {RTM_GETADDR, NLM_F_DUMP, &any, sizeof(any)};
    int result = links_read(route, &links) ?: netlink_collect(route, &request, &messages);
    if (result < 0)
        return result;
    VEC_FOREACH (message, &messages) {
        const struct ifaddrmsg *head = nlmsg_data(*message);
        if (!nlmsg_valid_hdr(*message, sizeof(*head)) || !address_size(head->ifa_family))
            continue;
        struct attributes attributes = message_attributes(*message, sizeof(*head));
        size_t size = address_size(head->ifa_family);
        /* On a point-to-point link, IFA_ADDRESS is the other end's. */
        const void *bytes = attribute_data(attributes, IFA_LOCAL, size)
                                ?: attribute_data(attributes, IFA_ADDRESS, size);
        const struct link *link = link_by_index(&links, (int)head->ifa_index);
        if (!bytes || !link)
            continue;
        const char *kind = link_kind(link) ?: "-";
        VEC_PUSH(addresses,
                 {.address = address_of(head->ifa_family, bytes),
                  .hardware = hardware_address(link->attributes, IFLA_ADDRESS),
                  .mtu = attribute_or_zero(link->attributes, IFLA_MTU),
                  .leads_outside = text_list_has("veth macvlan ipvlan netkit", " ", kind),
                  .is_virtual = text_equal(kind, "dummy")});
    }
    return 0;
}

void interface_addresses_free(struct interface_addresses *addresses)
{
    VEC_FREE(addresses);
}

struct search {
    const struct ip_address *address;
    struct neighbour found;
};

static int note_neighbour(struct nlmsghdr *message, void *context)
{
    struct search *search = context;
    const struct ndmsg *head = nlmsg_data(message);
    struct attributes attributes = message_attributes(message, sizeof(*head));
    size_t size = address_size(search->address->family);
    const void *bytes = attribute_data(attributes, NDA_DST, size);
    if (bytes && head->ndm_family == search->address->family &&
        memcmp(bytes, search->address->bytes, size) == 0)
        search->found = (struct neighbour){hardware_address(attributes, NDA_LLADDR),
                                           head->ndm_state & (NUD_INCOMPLETE | NUD_FAILED)};
    return 0;
}

struct neighbour neighbour_find(struct nl_sock *route, const struct ip_address *address)
{
    struct search search = {.address = address};
    const struct ndmsg family = {.ndm_family = address->family};
    const struct netlink_request request = {RTM_GETNEIGH, NLM_F_DUMP, &family, sizeof(family)};
    netlink_exchange(route, &request, note_neighbour, &search);
    return search.found;
}
