/* The rules about sockets that the container's own processes hold. */
#include "diagnose/rules/rules.h"
#include "kernel/net/address.h"

struct inodes {
    VEC_OF(uint64_t);
};

static int compare_inodes(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool is_full_listener(const struct socket_facts *socket)
{
    return text_equal(socket->state, "LISTEN") && figure_is_known(socket->send_q) &&
           socket->recv_q.value > socket->send_q.value;
}

static bool is_close_wait(const struct socket_facts *socket)
{
    return text_equal(socket->state, "CLOSE-WAIT");
}

static struct inodes earlier_ones(const struct inquiry *inquiry,
                                  bool (*is_one)(const struct socket_facts *))
{
    struct inodes inodes = {0};
    VEC_FOREACH (socket, &inquiry->before->network.sockets)
        if (is_one(socket))
            VEC_PUSH(&inodes, socket->inode.value);
    VEC_SORT(&inodes, compare_inodes);
    return inodes;
}

static void check_listeners(const struct inquiry *inquiry)
{
    /* On the host's network the counter is everyone's. */
    bool counts = !inquiry->after->network.is_hosts.value;
    uint64_t drops = counts ? MOVED(inquiry, network.listen_overflows).value : 0;
    struct inodes were_full = earlier_ones(inquiry, is_full_listener);
    bool has_listener = false;
    VEC_FOREACH (socket, &inquiry->after->network.sockets) {
        if (!figure_is_known(socket->pid) || !text_equal(socket->state, "LISTEN"))
            continue;
        has_listener = true;
        if (!is_full_listener(socket) ||
            (!drops && !VEC_SEARCH(&were_full, &socket->inode.value, compare_inodes)))
            continue;
        raise_finding(inquiry, CODE_LISTEN_OVERFLOW, critical_if(drops > 0),
                      xasprintf("The accept queue of port %" PRIu64 " is %s: PID %" PRIu64
                                " (%s) does not accept fast enough",
                                socket->local_port.value, drops ? "dropping connections" : "full",
                                socket->pid.value, comm_of(inquiry, socket->pid)),
                      xasprintf("sock_diag: %" PRIu64 " waiting, backlog %" PRIu64
                                "; net/netstat: ListenOverflows %s",
                                socket->recv_q.value, socket->send_q.value,
                                counts ? short_text_of("+%" PRIu64, drops).text : "is the host's"),
                      "ss -ltnp");
    }
    VEC_FREE(&were_full);
    if (drops > 0 && has_listener && !has_finding(inquiry, CODE_LISTEN_OVERFLOW))
        raise_finding(inquiry, CODE_LISTEN_OVERFLOW, SEVERITY_WARNING,
                      xstrdup("An accept queue in its network namespace overflows in bursts, and "
                              "drops connections"),
                      xasprintf("net/netstat: ListenOverflows +%" PRIu64, drops), "ss -ltnp");
}

static void check_close_wait(const struct inquiry *inquiry)
{
    struct inodes earlier = earlier_ones(inquiry, is_close_wait);
    AUTO(pid_list_free) struct pid_list holders = {0};
    VEC_FOREACH (socket, &inquiry->after->network.sockets)
        if (figure_is_known(socket->pid) && is_close_wait(socket) &&
            VEC_SEARCH(&earlier, &socket->inode.value, compare_inodes))
            VEC_PUSH(&holders, (pid_t)socket->pid.value);
    VEC_FREE(&earlier);
    if (holders.count < CLOSE_WAIT_MIN)
        return;
    struct tally worst = commonest_pid(&holders);
    raise_finding(
        inquiry, CODE_CLOSE_WAIT_LEAK, SEVERITY_WARNING,
        xasprintf("PID %d (%s) never closed %zu connections that their peers have ended", worst.pid,
                  comm_of(inquiry, figure_of((uint64_t)worst.pid)), worst.count),
        xasprintf("sock_diag: %zu sockets in CLOSE-WAIT throughout the window", holders.count),
        "ss -tanp state close-wait");
}

static bool is_server(const struct socket_facts *socket)
{
    return text_equal(socket->state, "LISTEN") ||
           (text_equal(socket->netid, "udp") && text_equal(socket->state, "UNCONN"));
}

static bool is_on_loopback(const struct socket_facts *socket)
{
    struct ip_address address = {0};
    if (address_parse(socket->local_address ?: "", &address) < 0)
        return false;
    address = address_unmapped(&address);
    return address_is_loopback(&address);
}

struct server {
    struct short_text port; /* as a runtime's record spells it: "80/tcp" */
    const struct socket_facts *socket;
    bool is_hidden;
};

struct servers {
    VEC_OF(struct server);
};

static int compare_with_server(const void *port, const void *server)
{
    return strcmp(port, ((const struct server *)server)->port.text);
}

static int compare_servers(const void *a, const void *b)
{
    const struct server *first = a, *second = b;
    return compare_with_server(first->port.text, second)
               ?: COMPARE(second->is_hidden, first->is_hidden)
                      ?: COMPARE(first->socket, second->socket);
}

/* One for each port, which is hidden only if all on that port are. */
static struct servers list_servers(const struct snapshot *snapshot)
{
    struct servers servers = {0};
    VEC_FOREACH (socket, &snapshot->network.sockets)
        if (is_server(socket))
            VEC_PUSH(&servers, {short_text_of("%" PRIu64 "/%s", socket->local_port.value,
                                              socket->netid ?: ""),
                                socket, is_on_loopback(socket)});
    VEC_SORT(&servers, compare_servers);
    size_t kept = 0;
    VEC_FOREACH (server, &servers) {
        kept -= kept > 0 && text_equal(servers.items[kept - 1].port.text, server->port.text);
        servers.items[kept++] = *server;
    }
    servers.count = kept;
    return servers;
}

static void check_port(const struct inquiry *inquiry, const struct servers *servers,
                       const char *port)
{
    const struct server *server = VEC_SEARCH(servers, port ?: "", compare_with_server);
    if (!server || !server->is_hidden)
        return;
    const char *address = server->socket->local_address;
    raise_finding(
        inquiry, CODE_LOOPBACK_ONLY, SEVERITY_WARNING,
        xasprintf("Port %s is exposed but listens only on %s, which nothing outside can reach",
                  port, address),
        xasprintf("sock_diag: bound to %s; %s's record exposes %s", address,
                  inquiry->incident->identity.runtime ?: "?", port),
        "ss -ltunp");
}

static void check_loopback(const struct inquiry *inquiry)
{
    const struct identity_facts *identity = &inquiry->incident->identity;
    if (inquiry->after->network.is_hosts.value)
        return;
    struct servers servers =
        identity->ports.count ? list_servers(inquiry->after) : (struct servers){0};
    VEC_FOREACH (exposed, &identity->ports)
        check_port(inquiry, &servers, exposed->port);
    VEC_FREE(&servers);
    VEC_FOREACH (socket, &inquiry->after->network.sockets)
        if (!identity->records_ports.value && is_server(socket) && is_on_loopback(socket))
            cannot_check(inquiry, CODE_LOOPBACK_ONLY,
                         "it listens on loopback, and its runtime's files do not say which ports "
                         "are published");
}

void check_sockets(const struct inquiry *inquiry)
{
    const char *problem = PROBLEM(inquiry, network.sockets_problem);
    const char *no_owners = inquiry->after->files_problem;
    cannot_check(inquiry, CODE_LISTEN_OVERFLOW, problem ?: no_owners ?: PROBLEM(inquiry, network.problem));
    cannot_check(inquiry, CODE_CLOSE_WAIT_LEAK, problem ?: no_owners);
    if (cannot_check(inquiry, CODE_LOOPBACK_ONLY, problem))
        return;
    check_listeners(inquiry);
    check_close_wait(inquiry);
    check_loopback(inquiry);
}
