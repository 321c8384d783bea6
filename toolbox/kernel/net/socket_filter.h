/* The filter language of ss: states, and then an expression over addresses and ports. */
#pragma once

#include "kernel/net/links.h"
#include "kernel/net/port_names.h"
#include "kernel/net/sockets.h"

enum {
    /* Parentheses and `not`s within one another. A chain of `and` or `or` has no limit. */
    FILTER_DEPTH_MAX = 64,
    /* What ss shows without -a or -l. */
    CONNECTED_STATES =
        ALL_SOCKET_STATES & ~(SOCKET_BIT(SOCKET_LISTEN) | SOCKET_BIT(SOCKET_UNCONNECTED) |
                              SOCKET_BIT(SOCKET_TIME_WAIT) | SOCKET_BIT(SOCKET_SYN_RECV)),
};

/* What the names in a filter mean. */
struct filter_names {
    const struct port_names *ports;
    const struct link_list *links;
    bool addresses_are_paths; /* only UNIX sockets were asked for */
};

struct filter_step;

/* A zeroed one accepts everything. */
struct socket_filter {
    bool has_states;
    unsigned states;
    VEC_OF(struct filter_step); /* in postfix order */
};

/* Fails with STATUS_USAGE. The filter must be freed either way. */
int socket_filter_parse(const char *text, const struct filter_names *names,
                        struct socket_filter *filter, struct error *err);
/* False for a word that cannot be the start of a filter. */
bool socket_filter_may_start_with(const char *word);
void socket_filter_free(struct socket_filter *filter);

/* The expression alone, for socket_query.accept; the context is the filter. */
bool socket_filter_accepts(const struct socket_entry *entry, const char *path, const void *context);
