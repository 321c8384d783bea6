#include "applets/trace/common/tcp_tracer.h"

#include "output/record.h"
#include "tcp.skel.h"

int tcp_tracer_open(struct tracer *tracer, bool reports_closes)
{
    struct invocation *call = tracer->call;
    if (option_given(call, '4') && option_given(call, '6'))
        return usage_error(call, "choose -4 or -6");
    struct tcp_settings settings = {reports_closes};
    struct trace_program program = {tcp_bpf__elf_bytes, &settings, sizeof(settings),
                                    .ring_bytes = 8 * MIB};
    return tracer_open(tracer, &program)
               ?: program_iterate(&tracer->trace.program, "label_open_sockets", call->err);
}

static struct endpoint endpoint_of(int family, const void *bytes, uint16_t port)
{
    struct ip_address address = address_of(family, bytes);
    return (struct endpoint){address_unmapped(&address), port};
}

bool tcp_tracer_ends(const struct tracer *tracer, const struct tcp_event *event,
                     struct tcp_ends *ends)
{
    ends->local = endpoint_of(event->family, event->local_address, event->local_port);
    ends->peer = endpoint_of(event->family, event->peer_address, event->peer_port);
    ends->version = ends->peer.address.family == AF_INET ? 4 : 6;
    return !option_given(tracer->call, ends->version == 4 ? '6' : '4');
}

void tcp_record_ends(struct output *out, const struct tcp_ends *ends)
{
    record_field(out, "local_address", value_text(address_format(&ends->local.address).text));
    record_field(out, "local_port", value_uint(ends->local.port));
    record_field(out, "peer_address", value_text(address_format(&ends->peer.address).text));
    record_field(out, "peer_port", value_uint(ends->peer.port));
}
