#include "kernel/net/stream.h"

#include <unistd.h>

#include "base/error.h"

int stream_connect(int fd, const struct endpoint *endpoint, unsigned interface)
{
    union socket_address address;
    socklen_t length = endpoint_to_socket(endpoint, interface, &address);
    return connect(fd, &address.any, length) == 0 || errno == EINPROGRESS ? 0 : negative_errno();
}

int stream_error(int fd)
{
    int code = 0;
    socklen_t size = sizeof(code);
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size) < 0 ? negative_errno() : -code;
}

static int failure_unless_busy(void)
{
    return errno == EAGAIN || errno == EINTR ? 0 : negative_errno();
}

int flow_fill(struct flow *flow, int fd)
{
    ssize_t length = read(fd, flow->bytes, sizeof(flow->bytes));
    if (length < 0)
        return failure_unless_busy();
    flow->start = 0;
    flow->end = length;
    flow->has_ended = length == 0;
    return 0;
}

int flow_drain(struct flow *flow, int socket_fd)
{
    ssize_t length = send(socket_fd, flow->bytes + flow->start, flow->end - flow->start,
                          MSG_DONTWAIT | MSG_NOSIGNAL);
    if (length < 0)
        return failure_unless_busy();
    flow->start += length;
    return 0;
}
