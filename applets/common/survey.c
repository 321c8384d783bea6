#include "applets/common/survey.h"

int survey_begin(struct invocation *call, unsigned parts, struct survey *survey)
{
    survey_open(survey, call->host, call->target, parts);
    survey_read(survey);
    if (call->target)
        return target_check_alive(call->target, call->err);
    return survey->count == 0 ? survey_status(call, survey, 0) : 0;
}

int survey_advance(struct invocation *call, struct survey *survey, uint64_t window_usec)
{
    survey_wait(survey, window_usec);
    survey_read(survey);
    return call->target ? target_check_alive(call->target, call->err) : 0;
}

int survey_take(struct invocation *call, unsigned parts, struct survey *survey)
{
    uint64_t window_usec = 0;
    int result = argument_window(call, "DURATION", operand_at(call, 0), &window_usec)
                     ?: survey_begin(call, parts, survey);
    return result == 0 && window_usec ? survey_advance(call, survey, window_usec) : result;
}

int survey_status(struct invocation *call, const struct survey *survey, int status)
{
    const struct error *incomplete = &survey->roster.incomplete;
    if (!incomplete->status)
        return status;
    *call->err = *incomplete;
    return error_context(call->err, -(incomplete->code ?: EIO), "some containers may be missing");
}

int fail_if_problem(struct invocation *call, const char *problem)
{
    return problem ? error_set(call->err, STATUS_CANNOT_MEASURE, "%s", problem) : 0;
}

void window_explain(const struct window *window, struct output *out)
{
    if (window_problem(window))
        output_explain_unknown(out, "%s", window_problem(window));
}

struct value throttled_share_value(const struct cpu_level *level)
{
    return figure_to_double(level->periods) == 0 ? NO_VALUE : value_real(cpu_throttled_pct(level));
}
