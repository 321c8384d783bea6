#include "diagnose/rule.h"
#include "evidence/processes.h"

enum {
    ZOMBIES_MIN = 5
};

static void check(const struct inquiry *inquiry)
{
    AUTO(pid_list_free) struct pid_list parents = {0};
    VEC_FOREACH (process, &NOW(inquiry, processes)->processes) {
        const struct process_facts *earlier =
            processes_find_same(EARLIER(inquiry, processes), process);
        if (text_equal(process->state, "Z") && earlier && text_equal(earlier->state, "Z"))
            VEC_PUSH(&parents, (pid_t)process->ppid.value);
    }
    if (parents.count < ZOMBIES_MIN)
        return;
    struct tally worst = commonest_pid(&parents);
    raise_finding(inquiry, SEVERITY_WARNING,
                  xasprintf("%zu zombies: PID %d (%s) is not reaping its children", parents.count,
                            worst.pid, comm_of(inquiry, figure_of((uint64_t)worst.pid))),
                  xasprintf("/proc/PID/stat: %zu of its children in state Z throughout the window",
                            worst.count),
                  "ps -ef --forest");
}

DEFINE_RULE(zombies) = {
    .code = "zombies",
    .summary = "a process does not reap its children",
    .advice = "Have the parent wait for its children. If it is PID 1, run an init, as `docker run "
              "--init` does.",
    .order = 120,
    .needs = NEEDS(&evidence_processes),
    .explains = CODES("pids_limit"),
    .needs_window = true,
    .check = check,
};
