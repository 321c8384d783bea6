#include "diagnose/network.h"
#include "diagnose/resting.h"
#include "evidence/files.h"
#include "evidence/usage.h"

static bool is_full_listener(const struct socket_facts *socket)
{
    return text_equal(socket->state, "LISTEN") &&
           figure_to_double(socket->recv_q) > figure_to_double(socket->send_q);
}

/* The listener's own count, which older bundles lack. */
static struct figure drops_of(const struct inquiry *inquiry, struct figure inode)
{
    const struct queue_facts *now = queues_find(NOW(inquiry, sockets), inode);
    const struct queue_facts *earlier = queues_find(EARLIER(inquiry, sockets), inode);
    return now && earlier ? figure_delta(earlier->drops, now->drops) : UNKNOWN_FIGURE;
}

/* Returns whether it can be told if this listener dropped any. */
static bool check_port(const struct inquiry *inquiry, const struct socket_facts *socket,
                       bool was_full)
{
    struct figure overflows = inquiry->moved->network.listen_overflows;
    struct figure own = drops_of(inquiry, socket->inode);
    /* On the host's network the counter is everyone's. A listener's own also has other drops. */
    bool counts = !inquiry->now->network.is_hosts.value;
    struct figure drops = figure_is_known(own) ? figure_min(own, overflows)
                          : counts             ? overflows
                                               : UNKNOWN_FIGURE;
    if (!figure_is_known(socket->send_q) && !figure_is_known(drops))
        cannot_check(inquiry, "neither the backlog of a listener nor its drops could be read");
    bool is_full = is_full_listener(socket), is_dropping = is_above_zero(drops);
    if (is_full ? !is_dropping && !was_full : !is_dropping || !figure_is_known(own))
        return figure_is_known(own);
    raise_finding(
        inquiry, critical_if(is_full && is_dropping),
        xasprintf("The accept queue of port %s %s: PID %s (%s) does not accept fast enough for its "
                  "backlog of %s",
                  COUNT(socket->local_port),
                  !is_full      ? "overflows in bursts"
                  : is_dropping ? "is dropping connections"
                                : "is full",
                  COUNT(socket->pid), comm_of(inquiry, socket->pid), COUNT(socket->send_q)),
        xasprintf("sock_diag: %s waiting, backlog %s, drops +%s; net/netstat: ListenOverflows %s%s",
                  COUNT(socket->recv_q), COUNT(socket->send_q), COUNT(own), counts ? "+" : "",
                  counts ? COUNT(overflows) : "is the host's"),
        "ss -ltnp");
    concerns_idle_process(inquiry, socket->pid);
    advise_on_backlog(inquiry, socket->send_q);
    return true;
}

static bool is_full_queue(const struct queue_facts *queue)
{
    return queue && text_equal(queue->state, "LISTEN") &&
           figure_to_double(queue->recv_q) > figure_to_double(queue->send_q);
}

/* Nothing is dropped here: a client's connect() blocks, or fails with EAGAIN. */
static void check_unix_listeners(const struct inquiry *inquiry)
{
    VEC_FOREACH (queue, &NOW(inquiry, sockets)->queues) {
        if (!queue_is_unix(queue) || !is_full_queue(queue) ||
            !is_full_queue(queue_earlier(inquiry, queue)))
            continue;
        AUTO_FREE char *label = queue_label(queue);
        raise_finding(inquiry, SEVERITY_WARNING,
                      xasprintf("The accept queue of %s is full: %s does not accept fast enough "
                                "for its backlog of %s",
                                label, HOLDER(inquiry, queue), COUNT(queue->send_q)),
                      xasprintf("sock_diag: %s waiting, backlog %s", COUNT(queue->recv_q),
                                COUNT(queue->send_q)),
                      "ss -lxp");
        concerns_idle_process(inquiry, queue->pid);
        advise_on_backlog(inquiry, queue->send_q);
    }
}

static void check(const struct inquiry *inquiry)
{
    struct socket_inodes were_full = sockets_select(EARLIER(inquiry, sockets), is_full_listener);
    bool has_suspect = false;
    VEC_FOREACH (socket, &NOW(inquiry, sockets)->sockets)
        if (figure_is_known(socket->pid) && text_equal(socket->state, "LISTEN"))
            has_suspect |= !check_port(
                inquiry, socket, VEC_SEARCH(&were_full, &socket->inode.value, compare_u64) != NULL);
    VEC_FREE(&were_full);
    struct figure drops = inquiry->moved->network.listen_overflows;
    if (is_above_zero(drops) && has_suspect && !inquiry->now->network.is_hosts.value &&
        !has_warned(inquiry))
        raise_finding(inquiry, SEVERITY_WARNING,
                      xstrdup("An accept queue in its network namespace overflows in bursts, and "
                              "drops connections"),
                      xasprintf("net/netstat: ListenOverflows +%s", COUNT(drops)), "ss -ltnp");
    check_unix_listeners(inquiry);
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
