#include "applets/trace/common/tcp_tracer.h"

int tcp_tracer_open(struct tracer *tracer, bool reports_closes)
{
    static const struct tcp_settings closes = {true}, retransmits = {false};
    if (option_given(tracer->call, '4') && option_given(tracer->call, '6'))
        return usage_error(tracer->call, "choose -4 or -6");
    tracer->run.probe = &tcp_probe;
    tracer->run.settings = reports_closes ? &closes : &retransmits;
    return tracer_open(tracer);
}

bool tcp_tracer_wants(const struct tracer *tracer, const struct tcp_event *event)
{
    return !option_given(tracer->call, event->ip_version == 4 ? '6' : '4');
}
