/*
 * The network namespaces of a trace's containers, for probes whose events belong to a network and
 * to no task. Each is held open, since the kernel gives the number of one that has gone to the
 * next.
 */
#pragma once

#include "trace/names.h"

struct traced_network {
    uint64_t id; /* the namespace's inode number */
    int fd;
    bool is_hosts;
    /* The target's; with no target a container's own, and the host's too with --host. */
    bool is_wanted;
    /* The target if it is in it; else its container, its pod, or a list. NULL for the host's. */
    char *name;
    const struct trace_owner *owner; /* the target, or its only container; or NULL */
    size_t container_count;
    bool has_left; /* its last container; the next update closes it */
    void *data;    /* the probe's own, which it frees once the network has left */
};

/* A zeroed one is empty. An entry does not move. */
struct trace_networks {
    VEC_OF(struct traced_network *);
    uint64_t searched_usec; /* of the names that it was made from */
    uint64_t next_look_usec;
    struct error problem; /* its status is 0 unless a wanted container's could not be opened */
};

/* Call it often: it is cheap unless the containers have changed. Returns whether they have. */
bool trace_networks_update(struct trace_networks *networks, const struct trace_names *names);
/* NULL if no container is in it. */
struct traced_network *trace_networks_find(const struct trace_networks *networks, uint64_t id);
void trace_networks_close(struct trace_networks *networks);

/* socket(), in that network. The applet must allow CLONE_NEWNET. Returns it or a negative errno. */
int traced_network_socket(const struct host *host, const struct traced_network *network, int domain,
                          int type, int protocol, struct error *err);
