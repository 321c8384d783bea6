/* The rules that need only the engine's record, and so also work when no process is alive. */
#include "diagnose/rules/rules.h"

static void check_restarts(const struct inquiry *inquiry)
{
    const struct identity_facts *identity = &inquiry->incident->identity;
    bool is_restarting = text_equal(identity->state, "restarting");
    bool has_exited = text_equal(identity->state, "exited");
    uint64_t restarts = identity->restarts.value;
    bool has_status = figure_is_known(identity->exit_status);
    struct short_text status = {""};
    if (has_status)
        status = short_text_of("; its last exit status was %" PRIu64, identity->exit_status.value);

    enum severity severity = SEVERITY_CRITICAL;
    char *summary;
    if (is_restarting) {
        summary = xasprintf("It is down, and waits for restart number %" PRIu64 "%s",
                            MAX(restarts, 1), status.text);
    } else if (identity->exited_in_window.value) {
        summary = xasprintf("It exited during the window%s", status.text);
    } else if (has_exited) {
        severity =
            has_status && identity->exit_status.value != 0 ? SEVERITY_WARNING : SEVERITY_INFO;
        summary = xasprintf("It has exited%s", status.text);
    } else if (restarts > 0) {
        bool is_looping =
            restarts >= CRASH_LOOP_RESTARTS && identity->age_usec.value < CRASH_LOOP_AGE_USEC;
        severity = is_looping ? SEVERITY_CRITICAL : SEVERITY_INFO;
        summary =
            xasprintf("It has restarted %" PRIu64 " time%s, the last %s ago", restarts,
                      restarts == 1 ? "" : "s", format_duration(identity->age_usec.value).text);
    } else {
        if (!figure_is_known(identity->restarts))
            cannot_check(inquiry, CODE_CRASH_LOOP, "its runtime's files do not count restarts");
        return;
    }
    struct buffer evidence = {0};
    buffer_printf(&evidence, "%s's record: %s", identity->runtime ?: "?", identity->state ?: "?");
    if (figure_is_known(identity->restarts))
        buffer_printf(&evidence, ", %" PRIu64 " restarts", restarts);
    raise_finding(inquiry, CODE_CRASH_LOOP, severity, summary, buffer_take(&evidence),
                  restarts > 0 ? "opensnoop -x" : "info");
}

void check_lifecycle(const struct inquiry *inquiry)
{
    const struct identity_facts *identity = &inquiry->incident->identity;
    if (text_equal(identity->state, "paused"))
        raise_finding(
            inquiry, CODE_FROZEN, SEVERITY_CRITICAL,
            xstrdup("It is paused: none of its processes runs until it is thawed"),
            xstrdup(file_named(inquiry, "cgroup.events: frozen 1", "freezer.state: FROZEN")),
            "info");
    if (identity->oom_killed.value && !has_finding(inquiry, CODE_OOM_KILL))
        raise_finding(inquiry, CODE_OOM_KILL, critical_if(inquiry->window_usec == 0),
                      xstrdup("The OOM killer ended it"),
                      xasprintf("%s's record: OOMKilled", identity->runtime ?: "?"), "oomkill");
    else if (inquiry->window_usec == 0 && !figure_is_known(identity->oom_killed))
        cannot_check(inquiry, CODE_OOM_KILL, "no process is alive");
    check_restarts(inquiry);
}
