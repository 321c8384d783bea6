/* The rules about the container's network namespace as a whole. */
#include "diagnose/rules/rules.h"

static void check_retransmits(const struct inquiry *inquiry)
{
    struct figure again = MOVED(inquiry, network.retransmits);
    struct figure sent = MOVED(inquiry, network.sent_segments);
    const char *problem = PROBLEM(inquiry, network.problem);
    if (inquiry->incident->identity.sandbox)
        problem = "its sandbox has a TCP stack of its own";
    else if (inquiry->after->network.is_hosts.value)
        problem = "it uses the host's network, whose counters are everyone's";
    else if (!problem && !figure_is_known(again))
        problem = "net/snmp has no RetransSegs";
    double share = pct_of(again, figure_add(again, sent));
    if (cannot_check(inquiry, CODE_TCP_RETRANSMITS, problem) || again.value < RETRANSMITS_MIN ||
        !(share >= RETRANSMITS_WARNING_PCT))
        return;
    raise_finding(
        inquiry, CODE_TCP_RETRANSMITS, SEVERITY_WARNING,
        xasprintf("%s of the TCP segments that it sent were retransmissions",
                  format_share(share).text),
        xasprintf("net/snmp: RetransSegs +%" PRIu64 ", OutSegs +%" PRIu64, again.value, sent.value),
        "tcpretrans");
}

/* connect() may take over a TIME-WAIT port if tcp_tw_reuse is 1; if it is 2, only on loopback. */
static bool takes_a_port(const struct network_facts *network, const struct socket_facts *socket)
{
    if (!text_equal(socket->netid, "tcp") || !socket->peer_port.value || !socket->local_address ||
        !socket->peer_address || socket->local_port.value < network->lowest_port.value ||
        socket->local_port.value > network->highest_port.value)
        return false;
    bool is_loopback =
        text_after(socket->peer_address, "127.") || text_equal(socket->peer_address, "::1");
    bool is_reusable =
        network->time_wait_reuse.value == 1 || (network->time_wait_reuse.value == 2 && is_loopback);
    return !(is_reusable && text_equal(socket->state, "TIME-WAIT"));
}

/* A port can be used once for each destination, so they run out one destination at a time. */
static void check_ports(const struct inquiry *inquiry)
{
    const struct network_facts *network = &inquiry->after->network;
    struct figure size =
        figure_add(figure_delta(network->lowest_port, network->highest_port), figure_of(1));
    if (cannot_check(inquiry, CODE_PORT_EXHAUSTION,
                     network->sockets_problem
                         ?: figure_is_known(size) ? NULL
                                                  : "ip_local_port_range could not be read"))
        return;
    AUTO(string_list_free) struct string_list routes = {0};
    VEC_FOREACH (socket, &network->sockets)
        if (takes_a_port(network, socket))
            VEC_PUSH(&routes, xasprintf("from %s to %s port %" PRIu64, socket->local_address,
                                        socket->peer_address, socket->peer_port.value));
    string_list_sort(&routes);
    for (size_t first = 0, end = 0; first < routes.count; first = end) {
        while (end < routes.count && text_equal(routes.items[end], routes.items[first]))
            end++;
        double share = pct_of(figure_of(end - first), size);
        if (share >= PORTS_WARNING_PCT)
            raise_finding(inquiry, CODE_PORT_EXHAUSTION, critical_if(share >= TABLE_CRITICAL_PCT),
                          xasprintf("Connections %s take %s of the local ports",
                                    routes.items[first], format_share(share).text),
                          xasprintf("sock_diag: %zu sockets; ip_local_port_range: %" PRIu64
                                    " ports",
                                    end - first, size.value),
                          "ss -tan --group-by state,peer");
    }
}

static void check_conntrack(const struct inquiry *inquiry)
{
    const struct network_facts *network = &inquiry->after->network;
    /* Each namespace has a count of its own, and its traffic passes through the host's too. */
    bool is_hosts = !network->is_hosts.value &&
                    network->host_conntrack_count.value > network->conntrack_count.value;
    struct figure count = is_hosts ? network->host_conntrack_count : network->conntrack_count;
    double share = pct_of(count, network->conntrack_max);
    if (!figure_is_known(network->tracks_connections))
        cannot_check(inquiry, CODE_CONNTRACK_FULL,
                     network->sockets_problem ?: "nf_conntrack_count could not be read");
    else if (share >= CONNTRACK_WARNING_PCT)
        raise_finding(inquiry, CODE_CONNTRACK_FULL, critical_if(share >= TABLE_CRITICAL_PCT),
                      xasprintf("%s connection-tracking table is %s full; past that, new "
                                "connections are dropped",
                                is_hosts ? "The host's" : "Its", format_share(share).text),
                      xasprintf("%snf_conntrack_count %" PRIu64 ", nf_conntrack_max %" PRIu64,
                                is_hosts ? "the host's " : "", count.value,
                                network->conntrack_max.value),
                      is_hosts ? "ss -tan --group-by state,peer" : "nstat 5");
    else if (!network->is_hosts.value)
        cannot_check(inquiry, CODE_CONNTRACK_FULL, network->host_conntrack_problem);
}

void check_network(const struct inquiry *inquiry)
{
    check_retransmits(inquiry);
    check_ports(inquiry);
    check_conntrack(inquiry);
}
