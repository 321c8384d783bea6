#include "applets/proc/lsof/internet.h"

#include <ctype.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/cleanup.h"

const char *tcp_state_label(unsigned state)
{
    static const char *const labels[SOCKET_STATE_COUNT] = {
        "UNKNOWN",   "ESTABLISHED", "SYN_SENT",   "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2",
        "TIME_WAIT", "CLOSE",       "CLOSE_WAIT", "LAST_ACK", "LISTEN",    "CLOSING"};
    return state < SOCKET_STATE_COUNT ? labels[state] : NULL;
}

static int add_ports(struct internet_selection *selection, const struct port_names *names,
                     struct internet_address address, char *list)
{
    for (char *item; (item = strsep(&list, ","));) {
        /* A service's name may hold a dash too. */
        const char *first = strsep(&item, isdigit((unsigned char)*item) ? "-" : "");
        int low = port_parse(names, first);
        int high = item ? port_parse(names, item) : low;
        if (low <= 0 || high < low)
            return -EINVAL;
        address.ports = (struct port_range){low, high};
        VEC_PUSH(selection, address);
    }
    return 0;
}

int internet_add_address(struct internet_selection *selection, const struct port_names *names,
                         const char *text)
{
    struct internet_address address = {0};
    if (*text == '4' || *text == '6')
        address.family = *text++ == '4' ? AF_INET : AF_INET6;
    if (strncasecmp(text, "tcp", 3) == 0 || strncasecmp(text, "udp", 3) == 0) {
        address.kinds = SOCKET_BIT(tolower(*text) == 't' ? SOCKET_TCP : SOCKET_UDP);
        text += 3;
    }
    if (*text == '@') {
        size_t length =
            text[1] == '[' && strchr(text, ']') ? strcspn(text, "]") : strcspn(text + 1, ":");
        AUTO_FREE char *host = xstrndup(text + 1, length);
        if (address_parse(host, &address.host) < 0)
            return -EINVAL;
        text += 1 + length;
    }
    if (*text == ':') {
        AUTO_FREE char *ports = xstrdup(text + 1);
        return add_ports(selection, names, address, ports);
    }
    VEC_PUSH(selection, address);
    return *text ? -EINVAL : 0;
}

int internet_set_states(struct internet_selection *selection, const char *text)
{
    if (strncasecmp(text, "tcp:", 4) != 0)
        return -EINVAL;
    AUTO_FREE char *list = xstrdup(text + 4);
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        bool excludes = *name == '^';
        unsigned state = SOCKET_ESTABLISHED;
        while (tcp_state_label(state) && strcasecmp(name + excludes, tcp_state_label(state)) != 0)
            state++;
        if (!tcp_state_label(state))
            return -EINVAL;
        selection->tcp_states =
            excludes ? (selection->tcp_states ?: ALL_SOCKET_STATES) & ~SOCKET_BIT(state)
                     : selection->tcp_states | SOCKET_BIT(state);
    }
    return 0;
}

static bool matches_end(const struct internet_address *wanted, const struct endpoint *end)
{
    struct ip_address host = address_unmapped(&end->address);
    return (!wanted->host.family || memcmp(&wanted->host, &host, sizeof(host)) == 0) &&
           (!wanted->ports.low ||
            (end->port >= wanted->ports.low && end->port <= wanted->ports.high));
}

bool internet_selects(const struct internet_selection *selection, const struct socket_entry *socket)
{
    bool has_state =
        socket->kind == SOCKET_TCP && (selection->tcp_states & SOCKET_BIT(socket->state));
    if (!socket_is_inet(socket) || socket->kind == SOCKET_RAW ||
        (selection->tcp_states && !has_state))
        return false;
    int family = address_unmapped(&socket->local.address).family;
    VEC_FOREACH (wanted, selection)
        if ((!wanted->family || wanted->family == family) &&
            (!wanted->kinds || (wanted->kinds & SOCKET_BIT(socket->kind))) &&
            (matches_end(wanted, &socket->local) ||
             (socket->peer.port && matches_end(wanted, &socket->peer))))
            return true;
    return false;
}
