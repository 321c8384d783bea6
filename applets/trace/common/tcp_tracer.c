#include "applets/trace/common/tcp_tracer.h"

int tcp_tracer_open(struct tracer *tracer, enum tcp_report reports)
{
    static struct tcp_settings settings;
    if (option_given(tracer->call, '4') && option_given(tracer->call, '6'))
        return usage_error(tracer->call, "choose -4 or -6");
    tcp_probe_prepare(&tracer->run, reports, &settings);
    return tracer_open(tracer);
}

bool tcp_tracer_wants(const struct tracer *tracer, const struct tcp_event *event)
{
    return !option_given(tracer->call, event->ip_version == 4 ? '6' : '4');
}
