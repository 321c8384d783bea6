#include "applets/common/survey.h"

#include "base/alloc.h"

/* The recorder reads every part, and `mem` must not explain why the I/O was unknown. */
static void copy_recorded(const struct sample *recorded, unsigned parts, struct sample *sample)
{
    fields_copy(sample_fields(), recorded, sample);
    const struct {
        char **problem;
        unsigned parts;
    } problems[] = {
        {&sample->cpu.problem, SAMPLE_THROTTLING},
        {&sample->cpu.usage_problem, SAMPLE_CPU_TIME},
        {&sample->memory.problem, SAMPLE_MEMORY},
        {&sample->io.counters_problem, SAMPLE_IO},
        {&sample->io.problem, SAMPLE_IO_LIMITS},
        {&sample->pids.problem, SAMPLE_PIDS},
        {&sample->pressure.problem, SAMPLE_PRESSURE},
        {&sample->network.traffic_problem, SAMPLE_TRAFFIC},
        {&sample->network.problem, SAMPLE_TCP},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(problems); i++)
        if (!(problems[i].parts & parts))
            string_replace(problems[i].problem, NULL);
}

void survey_take_past(const struct invocation *call, unsigned parts, struct survey *survey)
{
    const struct past *past = &call->replayed->past;
    survey_close(survey);
    survey->parts = parts;
    VEC_FOREACH (each, past) {
        const struct past_run *run = *each;
        struct subject *subject = VEC_ADD(survey);
        subject->target = &run->target;
        subject->is_gone = sample_is_empty(&run->window.after);
        copy_recorded(&run->window.before, parts, &subject->window.before);
        copy_recorded(&run->window.after, parts, &subject->window.after);
        window_subtract(&subject->window);
        survey->window_usec = MAX(survey->window_usec, window_usec(&subject->window));
    }
}

/* The first window ends at the time that was asked for, and each later one follows the last. */
static int advance_in_past(struct invocation *call, struct survey *survey, uint64_t window_usec)
{
    const struct replayed_call *replayed = call->replayed;
    uint64_t step = survey->read_at_usec ? MAX(window_usec, replayed->past.interval_usec) : 0;
    int result = invocation_load_past(call, replayed->at_usec + step, window_usec);
    if (result == 0)
        survey_take_past(call, survey->parts, survey);
    survey->read_at_usec = replayed->at_usec;
    return result;
}

int survey_begin(struct invocation *call, unsigned parts, struct survey *survey)
{
    if (call->replayed) {
        survey_take_past(call, parts, survey);
        return 0;
    }
    survey_open(survey, call->host, call->target, parts);
    survey_read(survey);
    if (call->target)
        return target_check_alive(call->target, call->err);
    return survey->count == 0 ? survey_status(call, survey, 0) : 0;
}

int survey_advance(struct invocation *call, struct survey *survey, uint64_t window_usec)
{
    if (call->replayed)
        return advance_in_past(call, survey, window_usec);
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

struct short_text target_cgroup_label(const struct target *target,
                                      enum cgroup_controller controller, const char *path)
{
    return cgroup_label_from(path, target->kind == TARGET_CONTAINER ? target->cgroups.of[controller]
                                                                    : NULL);
}
