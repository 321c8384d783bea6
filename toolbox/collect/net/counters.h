/* The counters and settings of a target's network namespace. */
#pragma once

#include "container/target.h"
#include "kernel/net/counters.h"

/* These two add to the list. They need no visit to the namespace. */
int target_read_net_counters(const struct target *target, struct net_counters *counters,
                             struct error *err);
/* The same without those of IPv6. TCP counts both versions together. */
int target_read_tcp_counters(const struct target *target, struct net_counters *counters,
                             struct error *err);
/* TCP.alloc, TCP.orphan and each .mem are the whole host's, wherever they are read. */
int target_read_sockstat(const struct target *target, struct net_counters *counters,
                         struct error *err);

/* The rest visit the namespace, so the applet declares CLONE_NEWNET. */

/* The name is a path beneath /proc/sys/net, such as "core/somaxconn". */
int target_read_net_sysctl(const struct target *target, const char *name, struct buffer *text,
                           struct error *err);

/* The ports that connect() picks from, both ends included. */
struct port_range {
    unsigned low, high;
};

int target_read_port_range(const struct target *target, struct port_range *range,
                           struct error *err);

struct conntrack_use {
    bool is_loaded;      /* if not, the kernel tracks nothing, and the figures are unknown */
    struct figure count; /* this namespace's entries */
    struct figure max;   /* set for the host, and applied to each namespace's count */
};

int target_read_conntrack(const struct target *target, struct conntrack_use *use,
                          struct error *err);
/*
 * The entries of the host's namespace, where what is bridged or translated for a container is
 * tracked. Unknown if cgdbg runs in another one.
 */
struct figure host_conntrack_count(const struct host *host);
