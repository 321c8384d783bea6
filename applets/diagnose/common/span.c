#include "applets/diagnose/common/span.h"

#include "applets/diagnose/common/time_axis.h"
#include "base/clock.h"
#include "cli/options.h"

int argument_span(struct invocation *call, struct span *span)
{
    uint64_t until_nsec = UINT64_MAX, since_nsec = 0;
    const char *since = option_value(call, OPTION_SINCE);
    int result =
        argument_moment(call, "--since", since, &since_nsec)
            ?: argument_moment(call, "--until", option_value(call, OPTION_UNTIL), &until_nsec);
    if (result < 0)
        return result;
    uint64_t now_usec = realtime_usec();
    span->until_usec = MIN(until_nsec / NSEC_PER_USEC, now_usec);
    span->since_usec = since ? since_nsec / NSEC_PER_USEC
                             : span->until_usec - MIN(span->until_usec, SPAN_BY_DEFAULT_USEC);
    if (span->since_usec > now_usec)
        return error_set(call->err, STATUS_CANNOT_MEASURE, "--since is %s, which is in the future",
                         format_local(span->since_usec).text);
    if (span->since_usec >= span->until_usec)
        return usage_error(call, "--since is %s, which is not before the end, %s",
                           format_local(span->since_usec).text,
                           format_local(span->until_usec).text);
    return 0;
}
