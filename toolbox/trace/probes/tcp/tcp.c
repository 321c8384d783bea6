#include "trace/probes/tcp/tcp.h"

#include "tcp.skel.h"
#include "trace/session.h"

static const char *state_name(unsigned state)
{
    static const char *const names[] = {
        "?",         "ESTABLISHED", "SYN_SENT",   "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2",
        "TIME_WAIT", "CLOSE",       "CLOSE_WAIT", "LAST_ACK", "LISTEN",    "CLOSING",
    };
    return names[state < ARRAY_LENGTH(names) ? state : 0];
}

static struct endpoint endpoint_of(int family, const void *bytes, uint16_t port)
{
    struct ip_address address = address_of(family, bytes);
    return (struct endpoint){address_unmapped(&address), port};
}

static enum connect_result result_of(const struct tcp_record *record)
{
    if (record->state != BPF_TCP_CLOSE)
        return record->state == BPF_TCP_SYN_SENT ? CONNECT_PENDING : CONNECT_CONNECTED;
    if (record->error == ECONNREFUSED || record->error == ECONNRESET)
        return CONNECT_REFUSED;
    return record->error == 0 || record->error == ETIMEDOUT ? CONNECT_TIMEOUT : CONNECT_UNREACHABLE;
}

static void decode(struct probe_run *run, const struct trace_event *base, const void *bytes,
                   size_t size)
{
    (void)size;
    const struct tcp_record *record = bytes;
    struct tcp_event event = {
        .base = *base,
        .local = endpoint_of(record->family, record->local_address, record->local_port),
        .peer = endpoint_of(record->family, record->peer_address, record->peer_port),
        .state = state_name(record->state),
        .sent_bytes = record->sent_bytes,
        .received_bytes = record->received_bytes,
        .result = result_of(record),
        .error = record->state == BPF_TCP_CLOSE ? (int)record->error : 0,
        .network_id = record->network,
    };
    /* A listener is remembered after it has closed. */
    if (event.result != CONNECT_REFUSED)
        event.listener = trace_names_find(&run->session->names, record->listener_cgroup)->owner;
    event.ip_version = event.peer.address.family == AF_INET ? 4 : 6;
    if (record->birth_nsec)
        event.duration_usec =
            figure_of((record->base.head.time_nsec - record->birth_nsec) / NSEC_PER_USEC);
    probe_report(run, &event.base);
}

static void configure(const void *settings, struct trace_program *program)
{
    static const char *const left_out[] = {
        [TCP_CLOSES] = "on_retransmit on_retransmit_synack on_return report_pending",
        [TCP_RETRANSMITS] = "on_return report_pending",
        [TCP_CONNECTS] = "on_retransmit on_retransmit_synack",
    };
    program->left_out = left_out[((const struct tcp_settings *)settings)->reports];
}

#define TCP_PROBE(last)                                                                            \
    {                                                                                              \
        .elf_bytes = tcp_bpf__elf_bytes, .settings_size = sizeof(struct tcp_settings),             \
        .ring_bytes = 8 * MIB, .configure = configure, .first_iterator = "label_open_sockets",     \
        .last_iterator = (last), .decode = decode,                                                 \
    }

void tcp_probe_prepare(struct probe_run *run, enum tcp_report reports,
                       struct tcp_settings *settings)
{
    static const struct probe plain = TCP_PROBE(NULL), connects = TCP_PROBE("report_pending");
    *settings = (struct tcp_settings){
        .reports = reports,
        .retransmit_has_error =
            reports == TCP_RETRANSMITS && tracepoint_argument_count("tcp_retransmit_skb") > 2,
    };
    run->probe = reports == TCP_CONNECTS ? &connects : &plain;
    run->settings = settings;
}
