/* What ss has collected, and the ways in which it is written. */
#pragma once

#include "cli/applet.h"
#include "collect/net/counters.h"
#include "collect/net/owners.h"
#include "kernel/net/links.h"
#include "kernel/net/port_names.h"

struct socket_listing {
    const struct host *host;
    struct socket_query query;
    struct socket_table table;
    struct socket_owners owners;
    struct link_list links;
    struct port_names port_names;
    struct port_range ephemeral;                   /* ports that are never shown as a service */
    uint8_t listening_ports[(UINT16_MAX + 1) / 8]; /* a bit for each TCP port, when grouping */

    bool is_for_self; /* no target was named, so the host is not "outside" */
    bool is_numeric;
    bool hide_header;
    bool hide_kind;
    bool one_line;
    bool with_owners;
    bool with_timers;

    /* The last cgroup that was looked up; neighbouring sockets mostly share one. */
    uint64_t cgroup_id;
    struct buffer cgroup_path;
};

/* In iproute2's layout. Empties the table. */
void listing_write_text(struct socket_listing *listing, struct output *out);
void listing_write_json(struct socket_listing *listing, struct output *out);

/* In decimal. General formatting would take much of the time of a long list. */
void listing_add_number(struct buffer *text, uint32_t number);

/* Adds, escaped, what -p, -o, -e, -m and -i put after the peer's address. */
void listing_add_details(struct socket_listing *listing, const struct socket_entry *entry,
                         struct buffer *text);
/* The same as fields of the open JSON object. */
void listing_record_details(struct socket_listing *listing, const struct socket_entry *entry,
                            struct output *out);

/* -s */
int listing_write_summary(struct invocation *call);

enum group_key {
    GROUP_BY_NETID,
    GROUP_BY_STATE,
    GROUP_BY_PEER,
    GROUP_BY_PORT,
    GROUP_BY_PROCESS,
    GROUP_KEY_COUNT,
};

/* In the order typed. */
struct grouping {
    enum group_key keys[GROUP_KEY_COUNT];
    size_t count;
};

int grouping_parse(const char *list, struct grouping *grouping, struct error *err);
bool grouping_has(const struct grouping *grouping, enum group_key key);
void listing_write_groups(const struct socket_listing *listing, const struct grouping *grouping,
                          struct output *out);
