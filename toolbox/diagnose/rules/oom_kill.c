#include "diagnose/rule.h"
#include "evidence/usage.h"

static void report_kills(const struct inquiry *inquiry, struct figure count, bool is_recent)
{
    const char *when =
        is_recent ? " just now, while its first lives on" : " earlier, while its first lives on";
    if (inquiry->criteria || inquiry->now_end == AT_START)
        when = inquiry->criteria ? "" : " before it exited";
    raise_finding(inquiry, critical_if(is_recent),
                  xasprintf("The OOM killer ended %s of its processes%s", COUNT(count), when),
                  xasprintf("%s: oom_kill %s%s",
                            file_named(inquiry, "memory.events", "memory.oom_control"),
                            is_recent ? "+" : "", COUNT(count)),
                  "mem");
}

static void check(const struct inquiry *inquiry)
{
    const struct memory_sample *memory = &inquiry->now->memory;
    bool is_down = sample_is_empty(&inquiry->window->after);
    bool counts_the_past = !inquiry->criteria || inquiry->criteria->covers_life;
    bool is_on_record = inquiry->identity->oom_killed.value && (counts_the_past || is_down);
    if (is_above_zero(inquiry->moved->memory.events.oom_kills))
        report_kills(inquiry, inquiry->moved->memory.events.oom_kills, true);
    else if (counts_the_past && is_above_zero(memory->events.oom_kills) &&
             !(is_down && is_on_record))
        report_kills(inquiry, memory->events.oom_kills, false);
    else if (is_on_record)
        raise_finding(inquiry, critical_if(is_down),
                      xstrdup(inquiry->criteria ? "Its engine recorded an OOM kill"
                                                : "The OOM killer ended it"),
                      xasprintf("%s's record: OOMKilled", inquiry->identity->runtime ?: "?"),
                      "oomkill");
    else if (counts_the_past && is_above_zero(memory->earlier_oom_kills))
        raise_finding(inquiry, SEVERITY_WARNING,
                      xstrdup("An earlier container of its pod was OOM-killed"),
                      xasprintf("the pod's memory.events: oom_kill %s in removed cgroups",
                                COUNT(memory->earlier_oom_kills)),
                      "mem");
    else if (!counts_the_past && !is_down &&
             !figure_is_known(inquiry->moved->memory.events.oom_kills))
        cannot_check(inquiry, "the OOM kills could not be read at the start of the window");
}

DEFINE_RULE(oom_kill) = {
    .code = "oom_kill",
    .summary = "the OOM killer ended one of its processes",
    .order = 20,
    .needs = NEEDS(&evidence_oom_kills),
    .explains = CODES("crash_loop"),
    .check_label = "OOM-KILLED",
    .check = check,
};
