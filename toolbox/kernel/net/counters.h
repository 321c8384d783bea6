/* A network namespace's counters, under the names that nstat gives them: "TcpRetransSegs". */
#pragma once

#include "base/figure.h"
#include "base/vec.h"

struct net_counter {
    char name[64];
    uint64_t value;
};

struct net_counters {
    VEC_OF(struct net_counter); /* in the kernel's order */
};

/* These add to the list, and cut the text in place. What does not parse is left out. */

/* snmp and netstat: a line of names and then a line of values, each after "Group:". */
void net_counters_parse_table(char *text, struct net_counters *counters);
/* snmp6: a name and a value on each line. */
void net_counters_parse_list(char *text, struct net_counters *counters);
/* sockstat and sockstat6: "TCP: inuse 5 tw 2" gives "TCP.inuse" and "TCP.tw". */
void net_counters_parse_sockstat(char *text, struct net_counters *counters);

/* Unknown if this kernel does not keep it. */
struct figure net_counter(const struct net_counters *counters, const char *name);
/* Whether it is a setting or a level, such as TcpCurrEstab, and so has no meaningful increase. */
bool net_counter_is_gauge(const char *name);
void net_counters_free(struct net_counters *counters);
