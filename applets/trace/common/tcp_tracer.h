/* What tcplife and tcpretrans share. They take -4 and -6. */
#pragma once

#include "applets/trace/common/tracer.h"
#include "trace/probes/tcp/tcp.h"

int tcp_tracer_open(struct tracer *tracer, enum tcp_report reports);
/* False if -4 or -6 leaves the event out. */
bool tcp_tracer_wants(const struct tracer *tracer, const struct tcp_event *event);
