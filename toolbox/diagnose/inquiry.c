/* What rules call. */
#include "diagnose/inquiry.h"

/* A command about the present would say nothing of a recorded moment. */
static char *next_step(const struct inquiry *inquiry, const char *next)
{
    const char *time = inquiry->incident->time;
    if (!inquiry->identity->is_recorded.value || !time)
        return next_command(inquiry->identity->name, next);
    AUTO_FREE char *applet = xstrndup(next, strcspn(next, " "));
    AUTO_FREE char *option = text_list_has("throttle mem io psi top", " ", applet)
                                 ? xasprintf("%s --at", next)
                                 : xstrdup("timeline --until");
    AUTO_FREE char *arguments = with_quoted_word(option, time);
    return next_command(inquiry->identity->name, arguments);
}

void raise_finding(const struct inquiry *inquiry, enum severity severity, char *summary,
                   char *evidence, const char *next)
{
    struct diagnosis *diagnosis = inquiry->diagnosis;
    if (inquiry->now_end == AT_START && inquiry->rule->needs &&
        !inquiry->rule->needs[0]->outlives_process) {
        AUTO_FREE char *present = summary;
        summary = xasprintf("%s (seen before it exited)", present);
    }
    VEC_PUSH(&diagnosis->findings,
             {.rule = inquiry->rule,
              .code = inquiry->rule->code,
              .rank = diagnosis->outcomes.count,
              .severity = inquiry->criteria ? SEVERITY_CRITICAL : severity,
              .summary = summary,
              .evidence = evidence,
              .advice = severity == SEVERITY_INFO ? NULL : copy_of(inquiry->rule->advice),
              .next = next_step(inquiry, next)});
}

static struct finding *last_finding(const struct inquiry *inquiry)
{
    struct finding_list *findings = &inquiry->diagnosis->findings;
    return &findings->items[findings->count - 1];
}

void advise(const struct inquiry *inquiry, const char *format, ...)
{
    struct finding *finding = last_finding(inquiry);
    struct buffer advice = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&advice, format, arguments);
    va_end(arguments);
    free(finding->advice);
    finding->advice = buffer_take(&advice);
}

void name_limiting_cgroup(const struct inquiry *inquiry, const char *path)
{
    string_replace(&last_finding(inquiry)->limited_by, path);
}

void extend_summary(const struct inquiry *inquiry, const char *text)
{
    struct finding *finding = last_finding(inquiry);
    AUTO_FREE char *start = finding->summary;
    finding->summary = xasprintf("%s%s", start, text);
}

void concerns_process(const struct inquiry *inquiry, struct figure pid)
{
    last_finding(inquiry)->pid = pid;
}

void quote_line(const struct inquiry *inquiry, const char *line)
{
    if (line)
        string_list_add(&last_finding(inquiry)->quotes, line);
}

bool is_restarting_often(const struct inquiry *inquiry)
{
    return inquiry->identity->restarts.value >= LOOP_RESTARTS &&
           !inquiry->identity->restart_is_isolated.value &&
           figure_to_double(inquiry->identity->age_usec) < LOOP_RECENT_USEC;
}

bool cannot_check(const struct inquiry *inquiry, const char *reason)
{
    struct outcome *outcome =
        &inquiry->diagnosis->outcomes.items[inquiry->diagnosis->outcomes.count - 1];
    if (!outcome->unchecked)
        outcome->unchecked = copy_of(reason);
    return reason != NULL;
}

bool diagnosis_warns_of(const struct diagnosis *diagnosis, const char *code)
{
    VEC_FOREACH (finding, &diagnosis->findings)
        if (text_equal(finding->code, code) && finding->severity != SEVERITY_INFO)
            return true;
    return false;
}

bool has_warned(const struct inquiry *inquiry)
{
    return diagnosis_warns_of(inquiry->diagnosis, inquiry->rule->code);
}

static int compare_processes(const void *a, const void *b)
{
    return COMPARE(((const struct process_facts *)a)->pid.value,
                   ((const struct process_facts *)b)->pid.value);
}

const char *comm_of(const struct inquiry *inquiry, struct figure pid)
{
    struct process_index *index = inquiry->processes;
    if (index->count == 0) {
        VEC_FOREACH (process, &NOW(inquiry, processes)->processes)
            VEC_PUSH(index, *process);
        VEC_SORT(index, compare_processes);
    }
    const struct process_facts *process =
        figure_is_known(pid)
            ? VEC_SEARCH(index, &(struct process_facts){.pid = pid}, compare_processes)
            : NULL;
    return process && process->comm ? process->comm : "?";
}

static int compare_pids(const void *a, const void *b)
{
    return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

struct tally commonest_pid(struct pid_list *pids)
{
    VEC_SORT(pids, compare_pids);
    struct tally best = {0};
    struct tally run = {0};
    VEC_FOREACH (pid, pids) {
        run = (struct tally){*pid, run.pid == *pid ? run.count + 1 : 1};
        if (run.count > best.count)
            best = run;
    }
    return best;
}

bool name_suggests_standby(const char *name)
{
    return name && (strcasestr(name, "leader") || strcasestr(name, "standby") ||
                    strcasestr(name, "election"));
}
