#include <inttypes.h>

#include "applets/trace/common/tcp_tracer.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "output/record.h"

struct port_list {
    VEC_OF(uint64_t);
};

struct choices {
    struct port_list local, peer;
};

static void choices_free(struct choices *choices)
{
    VEC_FREE(&choices->local);
    VEC_FREE(&choices->peer);
}

static int read_ports(struct invocation *call, int key, struct port_list *ports)
{
    const char *given = option_value(call, key);
    AUTO_FREE char *copy = given ? xstrdup(given) : NULL;
    int result = 0;
    for (char *rest = copy; rest && result == 0;)
        result = argument_number(call, "a port", strsep(&rest, ","), 1, UINT16_MAX, VEC_ADD(ports));
    return result;
}

static bool allows(const struct port_list *ports, uint32_t port)
{
    VEC_FOREACH (allowed, ports)
        if (*allowed == port)
            return true;
    return ports->count == 0;
}

static int address_width(const struct invocation *call)
{
    return option_given(call, 'w') ? -39 : -15;
}

static void print(struct tracer *tracer, const struct task_event *base, size_t size)
{
    (void)size;
    const struct tcp_event *event = (const void *)base;
    const struct choices *choices = tracer->context;
    struct output *out = tracer->call->out;
    struct tcp_ends ends;
    if (!tcp_tracer_ends(tracer, event, &ends) || !allows(&choices->local, ends.local.port) ||
        !allows(&choices->peer, ends.peer.port))
        return;
    uint64_t usec = (base->head.time_nsec - event->birth_nsec) / NSEC_PER_USEC;
    if (!event->birth_nsec)
        output_explain_unknown(out, "a connection that is older than the trace has no duration");

    tracer_begin_row(tracer, base);
    if (out->json) {
        tcp_record_ends(out, &ends);
        record_field(out, "tx_bytes", value_uint(event->sent_bytes));
        record_field(out, "rx_bytes", value_uint(event->received_bytes));
        record_field(out, "duration_usec", event->birth_nsec ? value_uint(usec) : UNKNOWN_VALUE);
    }
    int width = address_width(tracer->call);
    tracer_column(tracer, -7, tracer_cell(tracer_pid(tracer, base, &base->task.pids)).text);
    tracer_column(tracer, -16, tracer_comm(&base->task).text);
    output_text(out, "%*s %-5u %*s %-5u %5" PRIu64 " %5" PRIu64 " %s", width,
                address_format(&ends.local.address).text, ends.local.port, width,
                address_format(&ends.peer.address).text, ends.peer.port,
                (uint64_t)event->sent_bytes / KIB, (uint64_t)event->received_bytes / KIB,
                event->birth_nsec ? short_text_of("%.2f", (double)usec / USEC_PER_MSEC).text : "?");
    tracer_end_row(tracer);
}

static int run(struct invocation *call)
{
    AUTO(choices_free) struct choices choices = {0};
    AUTO_TRACER struct tracer tracer = {
        .call = call,
        .subject = "TCP connections",
        .context = &choices,
        .shows_clock = option_given(call, 'T'),
        .shows_elapsed = option_given(call, 't'),
        .print = print,
    };
    AUTO_FREE char *header =
        xasprintf("PID     COMM             %*s LPORT %*s RPORT TX_KB RX_KB MS",
                  address_width(call), "LADDR", address_width(call), "RADDR");
    return read_ports(call, 'L', &choices.local)
               ?: read_ports(call, 'D', &choices.peer)
               ?: argument_number(call, "-p", option_value(call, 'p'), 1, INT32_MAX, &tracer.only_pid)
               ?: tcp_tracer_open(&tracer, true)
               ?: tracer_stream(&tracer, header);
}

static const struct option_spec options[] = {
    {'T', "time", NULL, "add the time of day"},
    {'t', "timestamp", NULL, "add the seconds since the start"},
    {'w', "wide", NULL, "make room for IPv6 addresses"},
    {'p', "pid", "PID", "only this process, as the container numbers it"},
    {'L', "localport", "PORTS", "only these local ports, parted by commas"},
    {'D', "remoteport", "PORTS", "only these remote ports"},
    {'4', "ipv4", NULL, "only IPv4"},
    {'6', "ipv6", NULL, "only IPv6"},
    DURATION_OPTION,
    HOST_OPTION,
    {0},
};

DEFINE_APPLET(tcplife) = {
    .name = "tcplife",
    .group = GROUP_TRACE,
    .summary = "each TCP connection as it closes, with its bytes and lifetime",
    .description = "The process is the socket's owner: the one that last connected, listened or "
                   "closed it. Connections that are refused or time out are shown too.",
    .examples = EXAMPLES({"api tcplife -D 5432", "its connections to the database"},
                         {"tcplife -T", "every container's"}),
    .options = options,
    .flags = TRACER_FLAGS,
    .uses = TRACE_CAPABILITIES,
    .run = run,
};
