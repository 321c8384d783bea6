/* What lsof's -i and -s select. */
#pragma once

#include "kernel/net/port_names.h"
#include "kernel/net/sockets.h"

struct port_range {
    uint16_t low, high;
};

/* Whatever is zero matches anything. */
struct internet_address {
    int family;
    unsigned kinds; /* SOCKET_BIT()s */
    struct ip_address host;
    struct port_range ports;
};

struct internet_selection {
    VEC_OF(struct internet_address); /* a socket must match one */
    unsigned tcp_states;             /* SOCKET_BIT()s; 0 for any */
};

/* [46][TCP|UDP][@ADDRESS][:PORT[-PORT],...]. These return 0 or -EINVAL. */
int internet_add_address(struct internet_selection *selection, const struct port_names *names,
                         const char *text);
/* TCP:STATE,... where ^ before a state leaves it out. */
int internet_set_states(struct internet_selection *selection, const char *text);
bool internet_selects(const struct internet_selection *selection,
                      const struct socket_entry *socket);

/* lsof's name for a TCP state, or NULL. */
const char *tcp_state_label(unsigned state);
