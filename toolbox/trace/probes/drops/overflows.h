/*
 * A SYN that finds the accept queue full is freed as if it had been used, so the tracepoint misses
 * it. The network's ListenOverflows counter has it, without its flow.
 */
#pragma once

#include "trace/networks.h"

struct overflows {
    int fd;             /* of the network's net/netstat, or negative */
    uint64_t counted;   /* by the kernel, at the last reading */
    uint64_t explained; /* those from before the trace, and those that have been reported */
};

int overflows_open(struct overflows *overflows, const struct host *host,
                   const struct traced_network *network, struct error *err);
void overflows_read(struct overflows *overflows);
/* How many are left to report. Add those that the tracepoint saw to `explained` first. */
uint64_t overflows_take(struct overflows *overflows);
