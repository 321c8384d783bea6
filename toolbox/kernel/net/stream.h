/* Connecting without blocking, and moving bytes into a socket. */
#pragma once

#include "kernel/net/address.h"

/* Returns 0 if it is made or under way. Then wait for POLLOUT, and ask stream_error(). */
int stream_connect(int fd, const struct endpoint *endpoint, unsigned interface);
/* The socket's pending error, as 0 or a negative errno. */
int stream_error(int fd);

/* One direction of a relay. A zeroed one is empty and open. */
struct flow {
    size_t start, end;
    bool has_ended; /* its source has no more */
    char bytes[32768];
};

static inline bool flow_wants_input(const struct flow *flow)
{
    return !flow->has_ended && flow->start == flow->end;
}

static inline bool flow_has_output(const struct flow *flow)
{
    return flow->start < flow->end;
}

/* One read(), and one send() that does not block. Having to wait is no failure. */
int flow_fill(struct flow *flow, int fd);
int flow_drain(struct flow *flow, int socket_fd);
