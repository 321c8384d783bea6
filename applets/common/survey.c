#include "applets/common/survey.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/options.h"
#include "container/targets.h"

static void read_subject(struct subject *subject)
{
    usage_read(subject->target, &subject->probe, &subject->now);
    /* Asked afterwards: a cgroup's files fail, or stand still, once its container has exited. */
    subject->is_gone = usage_problem(&subject->now) ? target_check_alive(subject->target, NULL) < 0
                                                    : target_has_ended(subject->target);
}

static void add_subject(struct survey *survey, struct target *target)
{
    struct subject *subject = VEC_ADD(survey);
    subject->target = target;
    target->pool = &survey->pool;
    usage_probe_open(target, survey->parts, &subject->probe);
    target->pool = NULL;
    read_subject(subject);
}

static void close_subject(const struct survey *survey, struct subject *subject)
{
    usage_free(&subject->before);
    usage_free(&subject->now);
    usage_probe_close(&subject->probe);
    if (subject->target == survey->call->target)
        return;
    target_close(subject->target);
    free(subject->target);
}

static bool is_surveyed(const struct survey *survey, const struct container *container)
{
    VEC_FOREACH (subject, survey) {
        const struct container *known = &subject->target->container;
        if (known->host_pid == container->host_pid && known->start_ticks == container->start_ticks)
            return true;
    }
    return false;
}

void survey_refresh(struct survey *survey)
{
    size_t kept = 0;
    VEC_FOREACH (subject, survey) {
        if (subject->is_gone)
            close_subject(survey, subject);
        else
            survey->items[kept++] = *subject;
    }
    survey->count = kept;

    AUTO(target_list_close) struct target_list found = {0};
    survey->incomplete.status = STATUS_OK;
    if (targets_open_all(survey->call->host, true, &found, &survey->incomplete) == 0)
        survey->incomplete.status = STATUS_OK;
    cgroup_pool_begin_round(&survey->pool, false);
    VEC_FOREACH (target, &found) {
        /* Under a sandbox, the pause container's cgroup is where the whole pod's use is counted. */
        bool is_idle_by_design = target->container.is_pause && !target->container.sandbox;
        if (is_idle_by_design || target->container.state == CONTAINER_EXITED ||
            is_surveyed(survey, &target->container))
            continue;
        struct target *own = xcalloc(1, sizeof(*own));
        *own = *target;
        *target = (struct target){0};
        add_subject(survey, own);
    }
    cgroup_pool_end_round(&survey->pool);
}

int survey_open(struct invocation *call, unsigned parts, struct survey *survey)
{
    *survey = (struct survey){.call = call, .parts = parts};
    if (call->target) {
        survey->read_at_usec = monotonic_usec();
        add_subject(survey, call->target);
        return target_check_alive(call->target, call->err);
    }
    survey_refresh(survey);
    survey->read_at_usec = monotonic_usec();
    return survey->count == 0 ? survey_status(survey, 0) : 0;
}

void survey_close(struct survey *survey)
{
    VEC_FOREACH (subject, survey)
        close_subject(survey, subject);
    VEC_FREE(survey);
}

int survey_read(struct survey *survey)
{
    uint64_t now = monotonic_usec();
    /* One that reads a third time will go on reading. */
    cgroup_pool_begin_round(&survey->pool, survey->window_usec != 0);
    survey->window_usec = now - survey->read_at_usec;
    survey->read_at_usec = now;
    VEC_FOREACH (subject, survey) {
        usage_free(&subject->before);
        subject->before = subject->now;
        subject->now = (struct usage){0};
        read_subject(subject);
    }
    cgroup_pool_end_round(&survey->pool);
    struct invocation *call = survey->call;
    return call->target ? target_check_alive(call->target, call->err) : 0;
}

int survey_advance(struct survey *survey, uint64_t window_usec)
{
    interrupts_catch();
    uint64_t deadline = survey->read_at_usec + window_usec;
    if (survey->call->target)
        target_wait_until(survey->call->target, deadline);
    else
        poll_until(NULL, 0, deadline);
    return survey_read(survey);
}

int argument_window(struct invocation *call, const char *what, const char *text, uint64_t *usec)
{
    int result = argument_duration(call, what, text, usec);
    if (result == 0 && text && *usec == 0)
        return usage_error(call, "%s must be longer than 0", what);
    return result;
}

int survey_take(struct invocation *call, unsigned parts, struct survey *survey)
{
    uint64_t window_usec = 0;
    int result = argument_window(call, "DURATION", operand_at(call, 0), &window_usec)
                     ?: survey_open(call, parts, survey);
    return result == 0 && window_usec ? survey_advance(survey, window_usec) : result;
}

int survey_status(const struct survey *survey, int status)
{
    if (!survey->incomplete.status)
        return status;
    *survey->call->err = survey->incomplete;
    int code = survey->incomplete.code ?: EIO;
    return error_context(survey->call->err, -code, "some containers may be missing");
}

int subject_require(const struct subject *subject, enum usage_part part, struct error *err)
{
    const char *problem = subject->now.problems[part];
    return problem ? error_set(err, STATUS_CANNOT_MEASURE, "%s", problem) : 0;
}

void subject_explain(const struct subject *subject, struct output *out)
{
    const char *problem = usage_problem(&subject->now) ?: usage_problem(&subject->before);
    if (problem)
        output_explain_unknown(out, "%s", problem);
}
