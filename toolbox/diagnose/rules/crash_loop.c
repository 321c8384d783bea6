#include "diagnose/rule.h"
#include "evidence/last_run.h"

static void check(const struct inquiry *inquiry)
{
    const struct identity *identity = inquiry->identity;
    bool has_exited = text_equal(identity->state, "exited");
    bool has_status = figure_is_known(identity->exit_status);
    double restarts = figure_to_double(identity->restarts);
    struct short_text status = {""};
    if (has_status)
        status = short_text_of("; its last exit status was %s", COUNT(identity->exit_status));

    enum severity severity = SEVERITY_CRITICAL;
    char *summary;
    if (text_equal(identity->state, "restarting")) {
        /* Docker counts a restart as it begins to wait, and the others once it has happened. */
        bool is_counted = restarts > 0 && text_equal(identity->runtime, "docker") && !identity->pod;
        summary =
            xasprintf("It is down, and waits for restart number %s%s",
                      COUNT(figure_add(identity->restarts, figure_of(!is_counted))), status.text);
    } else if (identity->exited_in_window.value) {
        severity = incident_is_finished_job(inquiry->incident) ? SEVERITY_INFO : SEVERITY_CRITICAL;
        summary = xasprintf("It exited during the window%s", status.text);
    } else if (has_exited && !has_status && restarts >= LOOP_RESTARTS) {
        summary = xasprintf("It has exited again, after %s restarts", COUNT(identity->restarts));
    } else if (has_exited) {
        severity = is_above_zero(identity->exit_status) ? SEVERITY_WARNING : SEVERITY_INFO;
        summary = identity->never_started.value ? xstrdup("It was created, and has never run")
                                                : xasprintf("It has exited%s", status.text);
    } else if (restarts > 0) {
        severity = is_restarting_often(inquiry) ? SEVERITY_CRITICAL : SEVERITY_INFO;
        summary =
            xasprintf("It has restarted %s time%s, the last %s ago", COUNT(identity->restarts),
                      restarts == 1 ? "" : "s", DURATION(identity->age_usec));
    } else {
        /* `check` asks only whether it is up now. */
        if (isnan(restarts) && !inquiry->criteria)
            cannot_check(inquiry, "its runtime's files do not count restarts");
        return;
    }
    /* For `check`, an exit within its window is a reading that could not be finished. */
    if (inquiry->criteria &&
        (severity == SEVERITY_INFO || (has_exited && identity->exited_in_window.value))) {
        free(summary);
        return;
    }
    struct buffer evidence = {0};
    buffer_printf(&evidence, "%s's record: %s", identity->runtime ?: "?", identity->state ?: "?");
    if (!isnan(restarts))
        buffer_printf(&evidence, ", %s restarts", COUNT(identity->restarts));
    bool has_log = EVIDENCE_AT(inquiry->incident, last_run, AT_END)->has_log.value;
    raise_finding(inquiry, severity, summary, buffer_take(&evidence),
                  inquiry->criteria ? "why"
                  : has_log         ? "logs -t -n 50"
                  : restarts > 0    ? "opensnoop -x"
                                    : "info");
}

DEFINE_RULE(crash_loop) = {
    .code = "crash_loop",
    .summary = "it has exited, or keeps restarting",
    .order = 60,
    .check_label = "CRASH-LOOP",
    .check = check,
};
