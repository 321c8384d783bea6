#include "kernel/net/attributes.h"

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <string.h>

struct attributes message_attributes(struct nlmsghdr *message, size_t header_size)
{
    if (!nlmsg_valid_hdr(message, header_size))
        return (struct attributes){0};
    return (struct attributes){nlmsg_attrdata(message, header_size),
                               nlmsg_attrlen(message, header_size)};
}

static const struct nlattr *find(struct attributes within, int type)
{
    return within.first ? nla_find(within.first, within.length, type) : NULL;
}

struct attributes attributes_nested(struct attributes within, int type)
{
    const struct nlattr *found = find(within, type);
    return found ? (struct attributes){nla_data(found), nla_len(found)} : (struct attributes){0};
}

int attribute_size(struct attributes within, int type)
{
    const struct nlattr *found = find(within, type);
    return found ? nla_len(found) : -1;
}

const void *attribute_data(struct attributes within, int type, size_t size)
{
    const struct nlattr *found = find(within, type);
    return found && (size_t)nla_len(found) >= size ? nla_data(found) : NULL;
}

bool attribute_copy(struct attributes within, int type, void *destination, size_t size)
{
    const struct nlattr *found = find(within, type);
    memset(destination, 0, size);
    if (found)
        memcpy(destination, nla_data(found), MIN(size, (size_t)nla_len(found)));
    return found != NULL;
}

bool attribute_number(struct attributes within, int type, uint64_t *number)
{
    const struct nlattr *found = find(within, type);
    switch (found ? nla_len(found) : 0) {
    case sizeof(uint8_t):
        *number = nla_get_u8(found);
        return true;
    case sizeof(uint16_t):
        *number = nla_get_u16(found);
        return true;
    case sizeof(uint32_t):
        *number = nla_get_u32(found);
        return true;
    case sizeof(uint64_t):
        *number = nla_get_u64(found);
        return true;
    default:
        return false;
    }
}

uint64_t attribute_or_zero(struct attributes within, int type)
{
    uint64_t number = 0;
    attribute_number(within, type, &number);
    return number;
}

const char *attribute_text(struct attributes within, int type)
{
    const struct nlattr *found = find(within, type);
    return found && memchr(nla_data(found), '\0', nla_len(found)) ? nla_data(found) : NULL;
}

void attribute_append(struct buffer *payload, int type, const void *data, size_t size)
{
    const struct nlattr header = {.nla_len = NLA_HDRLEN + size, .nla_type = type};
    buffer_add(payload, &header, sizeof(header));
    buffer_add(payload, data, size);
    buffer_repeat(payload, '\0', NLA_ALIGN(size) - size);
}
