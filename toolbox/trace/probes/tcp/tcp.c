#include "trace/probes/tcp/tcp.h"

#include "tcp.skel.h"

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
    };
    event.ip_version = event.peer.address.family == AF_INET ? 4 : 6;
    if (record->birth_nsec)
        event.duration_usec =
            figure_of((record->base.head.time_nsec - record->birth_nsec) / NSEC_PER_USEC);
    probe_report(run, &event.base);
}

const struct probe tcp_probe = {
    .elf_bytes = tcp_bpf__elf_bytes,
    .settings_size = sizeof(struct tcp_settings),
    .ring_bytes = 8 * MIB,
    .first_iterator = "label_open_sockets",
    .decode = decode,
};
