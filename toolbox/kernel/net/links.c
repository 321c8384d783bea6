#include "kernel/net/links.h"

#include "base/text.h"

bool link_decode(struct nlmsghdr *message, struct link *link)
{
    const struct ifinfomsg *header = nlmsg_data(message);
    struct attributes attributes = message_attributes(message, sizeof(*header));
    const char *name = attribute_text(attributes, IFLA_IFNAME);
    if (name)
        *link =
            (struct link){header->ifi_index, header->ifi_type, header->ifi_flags, name, attributes};
    return name != NULL;
}

static int compare_links(const void *a, const void *b)
{
    return COMPARE(((const struct link *)a)->index, ((const struct link *)b)->index);
}

int links_read(struct nl_sock *route, struct link_list *links)
{
    link_list_free(links);
    const struct ifinfomsg any = {0};
    const struct netlink_request request = {RTM_GETLINK, NLM_F_DUMP, &any, sizeof(any)};
    int result = netlink_collect(route, &request, &links->messages);
    VEC_FOREACH (message, &links->messages) {
        struct link link;
        if (link_decode(*message, &link))
            VEC_PUSH(links, link);
    }
    VEC_SORT(links, compare_links);
    return result;
}

void link_list_free(struct link_list *links)
{
    message_list_free(&links->messages);
    VEC_FREE(links);
}

const struct link *link_by_index(const struct link_list *links, int index)
{
    const struct link key = {.index = index};
    return VEC_SEARCH(links, &key, compare_links);
}

const struct link *link_by_name(const struct link_list *links, const char *name)
{
    VEC_FOREACH (link, links) {
        AUTO(string_list_free) struct string_list others = {0};
        link_alternative_names(link, &others);
        if (text_equal(link->name, name) || string_list_contains(&others, name))
            return link;
    }
    return NULL;
}

struct short_text link_name(const struct link_list *links, int index)
{
    const struct link *link = link_by_index(links, index);
    return link ? short_text_of("%s", link->name) : short_text_of("if%d", index);
}

const char *link_kind(const struct link *link)
{
    return attribute_text(attributes_nested(link->attributes, IFLA_LINKINFO), IFLA_INFO_KIND);
}

void link_alternative_names(const struct link *link, struct string_list *names)
{
    struct attributes list = attributes_nested(link->attributes, IFLA_PROP_LIST);
    for (const struct nlattr *item = list.first; item && nla_ok(item, list.length);
         item = nla_next(item, &list.length))
        if (nla_type(item) == IFLA_ALT_IFNAME && memchr(nla_data(item), '\0', nla_len(item)))
            string_list_add(names, nla_data(item));
}
