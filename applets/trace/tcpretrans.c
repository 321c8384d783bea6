#include <inttypes.h>

#include "applets/trace/common/tcp_tracer.h"
#include "base/alloc.h"
#include "base/text.h"
#include "output/record.h"

enum {
    FLOWS_MAX = 4096
};

struct flow {
    const struct trace_owner *owner;
    struct tcp_ends ends;
    uint64_t count;
};

struct flow_list {
    VEC_OF(struct flow);
};

static const char *state_name(unsigned state)
{
    static const char *const names[] = {
        "?",         "ESTABLISHED", "SYN_SENT",   "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2",
        "TIME_WAIT", "CLOSE",       "CLOSE_WAIT", "LAST_ACK", "LISTEN",    "CLOSING",
    };
    return names[state < ARRAY_LENGTH(names) ? state : 0];
}

static bool is_same(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && memcmp(&a->address, &b->address, sizeof(a->address)) == 0;
}

static void count(struct tracer *tracer, const struct task_event *base, size_t size)
{
    (void)size;
    struct flow_list *flows = tracer->context;
    struct flow seen = {.owner = tracer_owner(tracer, base), .count = 1};
    if (!tcp_tracer_ends(tracer, (const void *)base, &seen.ends))
        return;
    tracer->rows++;
    VEC_FOREACH (flow, flows) {
        if (flow->owner == seen.owner && is_same(&flow->ends.local, &seen.ends.local) &&
            is_same(&flow->ends.peer, &seen.ends.peer)) {
            flow->count++;
            return;
        }
    }
    if (flows->count < FLOWS_MAX)
        VEC_PUSH(flows, seen);
    else
        tracer->trace.dropped++;
}

static int compare_flows(const void *a, const void *b)
{
    return COMPARE(((const struct flow *)b)->count, ((const struct flow *)a)->count);
}

static void write_flows(struct output *out, struct flow_list *flows)
{
    static const struct column columns[] = {
        {.key = "container", .header = "CONTAINER"},
        {.header = "LADDR:LPORT"},
        {.header = "RADDR:RPORT"},
        {.key = "local_address"},
        {.key = "local_port"},
        {.key = "peer_address"},
        {.key = "peer_port"},
        {.key = "retransmits", .header = "RETRANSMITS", .right = true},
        {0},
    };
    struct table table;
    VEC_SORT(flows, compare_flows);
    table_begin(&table, out, NULL, columns);
    VEC_FOREACH (flow, flows) {
        const struct endpoint *local = &flow->ends.local, *peer = &flow->ends.peer;
        table_add(&table, (struct value[]){
                              flow->owner ? value_text(flow->owner->name) : NO_VALUE,
                              value_text(endpoint_format(local).text),
                              value_text(endpoint_format(peer).text),
                              value_text(address_format(&local->address).text),
                              value_uint(local->port),
                              value_text(address_format(&peer->address).text),
                              value_uint(peer->port),
                              value_uint(flow->count),
                          });
    }
    table_end(&table);
}

static void print(struct tracer *tracer, const struct task_event *base, size_t size)
{
    (void)size;
    const struct tcp_event *event = (const void *)base;
    struct output *out = tracer->call->out;
    struct tcp_ends ends;
    if (!tcp_tracer_ends(tracer, event, &ends))
        return;
    tracer_begin_row(tracer, base);
    if (out->json) {
        tcp_record_ends(out, &ends);
        record_field(out, "state", value_text(state_name(event->state)));
    }
    tracer_column(tracer, -7, tracer_cell(tracer_pid(tracer, base, &base->task.pids)).text);
    tracer_column(tracer, -16, tracer_comm(&base->task).text);
    output_text(out, "%-2d %-21s R> %-21s %s", ends.version, endpoint_format(&ends.local).text,
                endpoint_format(&ends.peer).text, state_name(event->state));
    tracer_end_row(tracer);
}

static int run(struct invocation *call)
{
    bool counts = option_given(call, 'c');
    struct flow_list flows = {0};
    AUTO_TRACER struct tracer tracer = {
        .call = call,
        .subject = "TCP retransmits",
        .context = &flows,
        .shows_clock = true,
        .print = counts ? count : print,
    };
    const char *header =
        "PID     COMM             IP LADDR:LPORT           T> RADDR:RPORT           STATE";
    int result = tcp_tracer_open(&tracer, false) ?: tracer_stream(&tracer, counts ? NULL : header);
    if (counts && tracer.trace.stopped_usec)
        write_flows(call->out, &flows);
    VEC_FREE(&flows);
    return result;
}

static const struct option_spec options[] = {
    {'c', "count", NULL, "count them for each connection, and print that at the end"},
    {'4', "ipv4", NULL, "only IPv4"},
    {'6', "ipv6", NULL, "only IPv6"},
    DURATION_OPTION,
    HOST_OPTION,
    {0},
};

DEFINE_APPLET(tcpretrans) = {
    .name = "tcpretrans",
    .group = GROUP_TRACE,
    .summary = "each TCP retransmit, with the socket's owner",
    .description = "Retransmits come from timers, so the running task has nothing to do with them. "
                   "The process shown is the one that owns the socket.",
    .examples = EXAMPLES({"api tcpretrans", "which peers lose its packets"},
                         {"tcpretrans -c --duration 30", "a count for each connection"}),
    .options = options,
    .flags = TRACER_FLAGS,
    .uses = TRACE_CAPABILITIES,
    .run = run,
};
