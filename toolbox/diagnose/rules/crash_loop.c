#include "diagnose/rule.h"

#define RECENT_USEC (120 * USEC_PER_SEC)

enum {
    LOOP_RESTARTS = 2
};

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
        summary = xasprintf("It is down, and waits for restart number %s%s",
                            restarts == 0 ? "1" : COUNT(identity->restarts), status.text);
    } else if (identity->exited_in_window.value) {
        severity = incident_is_finished_job(inquiry->incident) ? SEVERITY_INFO : SEVERITY_CRITICAL;
        summary = xasprintf("It exited during the window%s", status.text);
    } else if (has_exited && !has_status && restarts >= LOOP_RESTARTS) {
        summary = xasprintf("It has exited again, after %s restarts", COUNT(identity->restarts));
    } else if (has_exited) {
        severity = is_above_zero(identity->exit_status) ? SEVERITY_WARNING : SEVERITY_INFO;
        summary = xasprintf("It has exited%s", status.text);
    } else if (restarts > 0) {
        bool is_looping =
            restarts >= LOOP_RESTARTS && figure_to_double(identity->age_usec) < RECENT_USEC;
        severity = is_looping ? SEVERITY_CRITICAL : SEVERITY_INFO;
        summary =
            xasprintf("It has restarted %s time%s, the last %s ago", COUNT(identity->restarts),
                      restarts == 1 ? "" : "s", DURATION(identity->age_usec));
    } else {
        cannot_check(inquiry, isnan(restarts) ? "its runtime's files do not count restarts" : NULL);
        return;
    }
    struct buffer evidence = {0};
    buffer_printf(&evidence, "%s's record: %s", identity->runtime ?: "?", identity->state ?: "?");
    if (!isnan(restarts))
        buffer_printf(&evidence, ", %s restarts", COUNT(identity->restarts));
    raise_finding(inquiry, severity, summary, buffer_take(&evidence),
                  restarts > 0 ? "opensnoop -x" : "info");
}

DEFINE_RULE(crash_loop) = {
    .code = "crash_loop",
    .summary = "it has exited, or keeps restarting",
    .order = 60,
    .check = check,
};
