#include "diagnose/rule.h"
#include "evidence/port_range.h"
#include "evidence/sockets.h"

/* connect() may take over a TIME-WAIT port if tcp_tw_reuse is 1; if it is 2, only on loopback. */
static bool takes_a_port(const struct port_range_evidence *range, const struct socket_facts *socket)
{
    if (!text_equal(socket->netid, "tcp") || !socket->peer_port.value || !socket->local_address ||
        !socket->peer_address || socket->local_port.value < range->lowest_port.value ||
        socket->local_port.value > range->highest_port.value)
        return false;
    bool is_loopback =
        text_after(socket->peer_address, "127.") || text_equal(socket->peer_address, "::1");
    bool is_reusable =
        range->time_wait_reuse.value == 1 || (range->time_wait_reuse.value == 2 && is_loopback);
    return !(is_reusable && text_equal(socket->state, "TIME-WAIT"));
}

/* A port can be used once for each destination, so they run out one destination at a time. */
static void check(const struct inquiry *inquiry)
{
    if (NOW(inquiry, sockets)->sockets_left_out.value)
        cannot_check(inquiry, "the first sample has only some of its sockets");
    const struct port_range_evidence *range = NOW(inquiry, port_range);
    struct figure size =
        figure_add(figure_delta(range->lowest_port, range->highest_port), figure_of(1));
    AUTO(string_list_free) struct string_list routes = {0};
    VEC_FOREACH (socket, &NOW(inquiry, sockets)->sockets)
        if (takes_a_port(range, socket))
            VEC_PUSH(&routes, xasprintf("from %s to %s port %s", socket->local_address,
                                        socket->peer_address, COUNT(socket->peer_port)));
    string_list_sort(&routes);
    for (size_t first = 0, end = 0; first < routes.count; first = end) {
        while (end < routes.count && text_equal(routes.items[end], routes.items[first]))
            end++;
        double share = pct_of(figure_of(end - first), size);
        if (share >= TABLE_WARNING_PCT)
            raise_finding(inquiry, critical_if(share >= TABLE_CRITICAL_PCT),
                          xasprintf("Connections %s take %s of the local ports",
                                    routes.items[first], SHARE(share)),
                          xasprintf("sock_diag: %zu sockets; ip_local_port_range: %s ports",
                                    end - first, COUNT(size)),
                          "ss -tan --group-by state,peer");
    }
}

DEFINE_RULE(port_exhaustion) = {
    .code = "port_exhaustion",
    .summary = "connections to one peer take nearly all the local ports",
    .advice = "Reuse connections, or widen net.ipv4.ip_local_port_range.",
    .order = 190,
    .needs = NEEDS(&evidence_sockets, &evidence_port_range),
    .explains = CODES("connect_failing"),
    .check = check,
};
