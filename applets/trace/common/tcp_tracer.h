/* What tcplife and tcpretrans share. They take -4 and -6. */
#pragma once

#include "applets/trace/common/tracer.h"
#include "kernel/net/address.h"
#include "trace/tcp_event.h"

int tcp_tracer_open(struct tracer *tracer, bool reports_closes);

struct tcp_ends {
    struct endpoint local, peer;
    int version; /* 4 or 6, as on the wire: an IPv6 socket can carry IPv4 */
};

/* False if -4 or -6 leaves the event out. */
bool tcp_tracer_ends(const struct tracer *tracer, const struct tcp_event *event,
                     struct tcp_ends *ends);
/* The address keys of ss. */
void tcp_record_ends(struct output *out, const struct tcp_ends *ends);
