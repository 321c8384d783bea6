/* A network namespace's traffic, from /proc/PID/net/dev, which needs no visit and no privilege. */
#pragma once

#include "base/figure.h"

/* Over every interface but loopback. */
struct traffic {
    struct figure received_bytes, sent_bytes;
    struct figure received_packets, sent_packets;
    struct figure drops;
};

struct traffic traffic_parse(const char *net_dev);
