#include "diagnose/rule.h"
#include "evidence/files.h"
#include "evidence/sockets.h"
#include "evidence/usage.h"

static bool is_full_listener(const struct socket_facts *socket)
{
    return text_equal(socket->state, "LISTEN") &&
           figure_to_double(socket->recv_q) > figure_to_double(socket->send_q);
}

static void check(const struct inquiry *inquiry)
{
    /* On the host's network the counter is everyone's. */
    bool counts = !inquiry->now->network.is_hosts.value;
    struct figure drops = counts ? inquiry->moved->network.listen_overflows : UNKNOWN_FIGURE;
    struct socket_inodes were_full = sockets_select(EARLIER(inquiry, sockets), is_full_listener);
    bool has_listener = false;
    VEC_FOREACH (socket, &NOW(inquiry, sockets)->sockets) {
        if (!figure_is_known(socket->pid) || !text_equal(socket->state, "LISTEN"))
            continue;
        has_listener = true;
        if (!figure_is_known(socket->send_q) && !figure_is_known(drops))
            cannot_check(inquiry, "neither the backlog of a listener nor its drops could be read");
        if (!is_full_listener(socket) ||
            (!is_above_zero(drops) && !VEC_SEARCH(&were_full, &socket->inode.value, compare_u64)))
            continue;
        raise_finding(
            inquiry, critical_if(is_above_zero(drops)),
            xasprintf("The accept queue of port %s is %s: PID %s (%s) does not accept fast enough",
                      COUNT(socket->local_port),
                      is_above_zero(drops) ? "dropping connections" : "full", COUNT(socket->pid),
                      comm_of(inquiry, socket->pid)),
            xasprintf("sock_diag: %s waiting, backlog %s; net/netstat: ListenOverflows %s%s",
                      COUNT(socket->recv_q), COUNT(socket->send_q), counts ? "+" : "",
                      counts ? COUNT(drops) : "is the host's"),
            "ss -ltnp");
    }
    VEC_FREE(&were_full);
    if (is_above_zero(drops) && has_listener && !has_warned(inquiry))
        raise_finding(inquiry, SEVERITY_WARNING,
                      xstrdup("An accept queue in its network namespace overflows in bursts, and "
                              "drops connections"),
                      xasprintf("net/netstat: ListenOverflows +%s", COUNT(drops)), "ss -ltnp");
}

DEFINE_RULE(listen_overflow) = {
    .code = "listen_overflow",
    .summary = "a listener does not accept connections fast enough",
    .order = 200,
    /* The open files tell which sockets are its own. */
    .needs = NEEDS(&evidence_sockets, &evidence_files, &evidence_tcp_counters),
    .needs_window = true,
    .check = check,
};
