#include "kernel/net/netlink.h"

#include <limits.h>
#include <netlink/socket.h>

#include "base/alloc.h"
#include "base/error.h"

enum {
    /* The most that the kernel puts in one datagram of a dump, unless one message needs more. */
    DATAGRAM_SIZE = 32768,
    DUMP_ATTEMPTS = 8,
    FINISHED = 1,
};

int netlink_adopt(int fd, int protocol, struct nl_sock **link)
{
    AUTO_CLOSE int owned = fd;
    const struct sockaddr_nl any = {.nl_family = AF_NETLINK};
    if (bind(fd, (const struct sockaddr *)&any, sizeof(any)) < 0)
        return negative_errno();
    AUTO_NETLINK struct nl_sock *adopted = nl_socket_alloc();
    if (!adopted || nl_socket_set_fd(adopted, protocol, fd) < 0)
        return negative_errno();
    take_fd(&owned);

    nl_socket_disable_auto_ack(adopted);
    nl_socket_set_msg_buf_size(adopted, DATAGRAM_SIZE);
    /* Peeking doubles the system calls, and only a link's message can outgrow the buffer. */
    if (protocol == NETLINK_ROUTE)
        nl_socket_enable_msg_peek(adopted);
    else
        nl_socket_disable_msg_peek(adopted);
    *link = TAKE_POINTER(adopted);
    return 0;
}

void netlink_close(struct nl_sock **link)
{
    nl_socket_free(TAKE_POINTER(*link));
}

struct exchange {
    netlink_visitor *visit;
    void *context;
    bool was_disturbed;
};

/* Both NLMSG_ERROR and NLMSG_DONE start with an errno. */
static int closing_result(struct nlmsghdr *message)
{
    int code = 0;
    if (nlmsg_datalen(message) >= (int)sizeof(code))
        memcpy(&code, nlmsg_data(message), sizeof(code));
    return code < -SHRT_MAX ? -EBADMSG : code < 0 ? code : FINISHED;
}

static int walk_messages(struct exchange *exchange, void *bytes, int length)
{
    for (struct nlmsghdr *message = bytes; nlmsg_ok(message, length);
         message = nlmsg_next(message, &length)) {
        exchange->was_disturbed |= (message->nlmsg_flags & NLM_F_DUMP_INTR) != 0;
        if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
            return closing_result(message);
        int result = exchange->visit(message, exchange->context);
        if (result < 0)
            return result;
    }
    return 0;
}

int netlink_exchange(struct nl_sock *link, const struct netlink_request *request,
                     netlink_visitor *visit, void *context)
{
    if (nl_send_simple(link, request->type, request->flags, (void *)request->payload,
                       request->length) < 0)
        return negative_errno();

    struct exchange exchange = {visit, context, false};
    int result = 0;
    while (result == 0) {
        struct sockaddr_nl sender = {0};
        AUTO_FREE unsigned char *datagram = NULL;
        errno = 0;
        int length = nl_recv(link, &sender, &datagram, NULL);
        if (length <= 0)
            return negative_errno();
        /* A privileged process in the container could write to this socket too. */
        if (sender.nl_pid != 0)
            continue;
        result = walk_messages(&exchange, datagram, length);
        if (result == 0 && !(request->flags & NLM_F_DUMP))
            result = FINISHED;
    }
    return result < 0 ? result : exchange.was_disturbed ? -EAGAIN : 0;
}

int netlink_replay(void *bytes, size_t length, netlink_visitor *visit, void *context)
{
    struct exchange exchange = {visit, context, false};
    int result = length > INT_MAX ? -EFBIG : walk_messages(&exchange, bytes, (int)length);
    return result == FINISHED ? 0 : result ?: -EBADMSG;
}

static int keep_copy(struct nlmsghdr *message, void *context)
{
    struct message_list *messages = context;
    VEC_PUSH(messages, memcpy(xcalloc(1, message->nlmsg_len), message, message->nlmsg_len));
    return 0;
}

int netlink_collect(struct nl_sock *link, const struct netlink_request *request,
                    struct message_list *messages)
{
    int result = -EAGAIN;
    for (int attempt = 0; result == -EAGAIN && attempt < DUMP_ATTEMPTS; attempt++) {
        message_list_free(messages);
        result = netlink_exchange(link, request, keep_copy, messages);
    }
    return result;
}

void message_list_free(struct message_list *messages)
{
    VEC_FOREACH (message, messages)
        free(*message);
    VEC_FREE(messages);
}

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
