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

static bool is_closing(const struct nlmsghdr *message)
{
    return message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR;
}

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
        if (is_closing(message))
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

/* A file's lengths are anyone's, and the kernel pads every message. */
static bool is_whole(const struct nlmsghdr *message, int left)
{
    return left >= NLMSG_HDRLEN && message->nlmsg_len >= NLMSG_HDRLEN &&
           message->nlmsg_len <= (unsigned)left && message->nlmsg_len % NLMSG_ALIGNTO == 0;
}

int netlink_replay(void *bytes, size_t length, netlink_visitor *visit, void *context)
{
    if (length > INT_MAX)
        return -EFBIG;
    int left = length;
    int result = 0;
    /* One dump follows another, a family each. */
    for (struct nlmsghdr *message = bytes; result >= 0 && is_whole(message, left);
         message = nlmsg_next(message, &left))
        result = is_closing(message) ? closing_result(message) : visit(message, context);
    return result < 0 ? result : result == FINISHED && left == 0 ? 0 : -EBADMSG;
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
