#include "diagnose/resting.h"

static bool report(const struct inquiry *inquiry, const struct stuck_group *group)
{
    const struct thread_facts *thread = group->first.thread;
    if (!text_list_has("T t", " ", thread->state ?: "?"))
        return false;
    struct buffer summary = {0};
    buffer_printf(&summary, "PID %s (%s) has been stopped for at least %s", COUNT(thread->pid),
                  comm_of(inquiry, thread->pid), DURATION(inquiry->moved->monotonic_usec));
    add_place(&summary, ", in ", group->first.place);
    if (group->party) {
        buffer_add_text(&summary, ", by a debugger or tracer: ");
        add_party(&summary, inquiry, group->party);
    } else {
        buffer_printf(&summary, ", by %s",
                      text_equal(thread->state, "t") ? "a debugger" : "a signal such as SIGSTOP");
    }
    raise_stuck(inquiry, SEVERITY_WARNING, &summary, group);
    if (text_equal(thread->state, "t"))
        advise(inquiry, "Detach the debugger, or end it.");
    else
        advise(inquiry, "Resume it on the host with kill -CONT %s.", COUNT(thread->host_tid));
    return true;
}

static void check(const struct inquiry *inquiry)
{
    report_stuck_groups(inquiry, WAIT_STOPPED, report);
}

DEFINE_RULE(stopped_process) = {
    .code = "stopped_process",
    .summary = "a process is stopped by a signal or a debugger",
    .order = 220,
    .needs = NEEDS(&evidence_waits, &evidence_threads),
    .needs_window = true,
    .explains = CODES("hung_mount", "file_lock_wait", "output_blocked", "zombies", "lock_queue",
                      SYMPTOMS_OF_A_HANG),
    .check = check,
};
