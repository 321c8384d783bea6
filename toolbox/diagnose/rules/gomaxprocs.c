#include "diagnose/cpu_users.h"
#include "evidence/runtimes.h"
#include "evidence/usage.h"
#include "sample/figures.h"

enum {
    TIMES_THE_QUOTA = 3,
    HARMLESS_MAX = 2, /* Go itself chooses no fewer under a quota */
};

static void check(const struct inquiry *inquiry)
{
    const struct cpu_level *level = cpu_throttling_level(&inquiry->moved->cpu);
    double cores = cpu_level_cores(level);
    if (!is_held_back(inquiry, level))
        return;
    VEC_FOREACH (go, &NOW(inquiry, runtimes)->runtimes) {
        if (!text_equal(go->language, "go") ||
            cannot_check(inquiry, figure_is_known(go->gomaxprocs) ? NULL : go->problem ?: "a Go program's GOMAXPROCS could not be read") ||
            go->gomaxprocs.value <= HARMLESS_MAX || !(figure_to_double(go->gomaxprocs) >= TIMES_THE_QUOTA * cores))
            continue;
        raise_finding(inquiry, SEVERITY_WARNING,
                      xasprintf("GOMAXPROCS is %s in PID %s (%s), but the quota is %s CPU: its "
                                "threads use up the quota early in each period",
                                COUNT(go->gomaxprocs), COUNT(go->pid), comm_of(inquiry, go->pid),
                                format_decimal(cores, 2).text),
                      xasprintf("the runtime of Go %s; cpu.stat: throttled in %s of periods",
                                go->version ?: "?", SHARE(cpu_throttled_pct(level))),
                      "limits");
        advise(inquiry, "Set GOMAXPROCS=%.0f, or raise the CPU limit.", ceil(cores));
    }
}

DEFINE_RULE(gomaxprocs) = {
    .code = "gomaxprocs",
    .summary = "a Go program runs far more threads than its CPU quota allows",
    .order = 68,
    .needs = NEEDS(&evidence_runtimes, &evidence_throttling),
    .explains = CODES("cpu_throttled"),
    .needs_window = true,
    .check = check,
};
