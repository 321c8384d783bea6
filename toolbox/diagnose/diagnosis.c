#include "base/text.h"
#include "diagnose/rules/rules.h"

const char *code_name(enum code code)
{
    static const char *const names[CODE_COUNT] = {
        [CODE_FROZEN] = "frozen",
        [CODE_OOM_KILL] = "oom_kill",
        [CODE_MEMORY_NEAR_LIMIT] = "memory_near_limit",
        [CODE_DELETED_OPEN] = "deleted_open",
        [CODE_FS_FULL] = "fs_full",
        [CODE_CRASH_LOOP] = "crash_loop",
        [CODE_CPU_THROTTLED] = "cpu_throttled",
        [CODE_CPU_NEIGHBOR] = "cpu_neighbor",
        [CODE_MEMORY_RECLAIM] = "memory_reclaim",
        [CODE_IO_LIMITED] = "io_limited",
        [CODE_IO_NEIGHBOR] = "io_neighbor",
        [CODE_ZOMBIES] = "zombies",
        [CODE_PIDS_LIMIT] = "pids_limit",
        [CODE_CLOSE_WAIT_LEAK] = "close_wait_leak",
        [CODE_FD_EXHAUSTION] = "fd_exhaustion",
        [CODE_STUCK_PROCESS] = "stuck_process",
        [CODE_LOOPBACK_ONLY] = "loopback_only",
        [CODE_CONNTRACK_FULL] = "conntrack_full",
        [CODE_PORT_EXHAUSTION] = "port_exhaustion",
        [CODE_LISTEN_OVERFLOW] = "listen_overflow",
        [CODE_TCP_RETRANSMITS] = "tcp_retransmits",
    };
    return names[code];
}

void raise_finding(const struct inquiry *inquiry, enum code code, enum severity severity,
                   char *summary, char *evidence, const char *next)
{
    VEC_PUSH(&inquiry->diagnosis->findings, {code_name(code), severity, summary, evidence,
                                             next_command(inquiry->incident->identity.name, next)});
}

bool cannot_check(const struct inquiry *inquiry, enum code code, const char *reason)
{
    if (reason && !inquiry->diagnosis->unchecked[code])
        inquiry->diagnosis->unchecked[code] = xstrdup(reason);
    return reason != NULL;
}

bool has_finding(const struct inquiry *inquiry, enum code code)
{
    VEC_FOREACH (finding, &inquiry->diagnosis->findings)
        if (text_equal(finding->code, code_name(code)) && finding->severity != SEVERITY_INFO)
            return true;
    return false;
}

static int compare_processes(const void *a, const void *b)
{
    return COMPARE(((const struct process_facts *)a)->pid.value,
                   ((const struct process_facts *)b)->pid.value);
}

const char *comm_of(const struct inquiry *inquiry, struct figure pid)
{
    const struct process_facts *process =
        VEC_SEARCH(&inquiry->by_pid, &(struct process_facts){.pid = pid}, compare_processes);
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

static int rank_of(const struct finding *finding)
{
    int code = 0;
    while (code + 1 < CODE_COUNT && !text_equal(finding->code, code_name(code)))
        code++;
    return (int)finding->severity * CODE_COUNT + code;
}

static int compare_findings(const void *a, const void *b)
{
    return COMPARE(rank_of(a), rank_of(b))
               ?: strcmp(((const struct finding *)a)->summary,
                         ((const struct finding *)b)->summary);
}

/* A cause is as bad as its symptom, and so stays ahead of it. */
static void promote_causes(struct finding_list *findings)
{
    static const enum code pairs[][2] = {
        {CODE_DELETED_OPEN, CODE_FS_FULL},          {CODE_ZOMBIES, CODE_PIDS_LIMIT},
        {CODE_CLOSE_WAIT_LEAK, CODE_FD_EXHAUSTION}, {CODE_FD_EXHAUSTION, CODE_LISTEN_OVERFLOW},
        {CODE_OOM_KILL, CODE_CRASH_LOOP},           {CODE_MEMORY_NEAR_LIMIT, CODE_MEMORY_RECLAIM},
        {CODE_CPU_THROTTLED, CODE_LISTEN_OVERFLOW},
    };
    for (size_t i = ARRAY_LENGTH(pairs); i-- > 0;) {
        bool is_critical = false;
        VEC_FOREACH (symptom, findings)
            is_critical |= symptom->severity == SEVERITY_CRITICAL &&
                           text_equal(symptom->code, code_name(pairs[i][1]));
        VEC_FOREACH (cause, findings)
            if (is_critical && cause->severity == SEVERITY_WARNING &&
                text_equal(cause->code, code_name(pairs[i][0])))
                cause->severity = SEVERITY_CRITICAL;
    }
}

void diagnose(const struct incident *incident, struct diagnosis *diagnosis)
{
    struct figure window =
        figure_delta(incident->before.monotonic_usec, incident->after.monotonic_usec);
    struct inquiry inquiry = {incident,     &incident->before, &incident->after,
                              window.value, diagnosis,         {0}};
    VEC_FOREACH (process, &incident->after.processes)
        VEC_PUSH(&inquiry.by_pid, *process);
    VEC_SORT(&inquiry.by_pid, compare_processes);
    if (window.value > 0) {
        check_cpu(&inquiry);
        check_memory(&inquiry);
        check_io(&inquiry);
        check_processes(&inquiry);
        check_files(&inquiry);
        check_sockets(&inquiry);
        check_network(&inquiry);
    } else {
        for (int code = 0; code < CODE_COUNT; code++)
            if (code != CODE_FROZEN && code != CODE_CRASH_LOOP && code != CODE_OOM_KILL)
                cannot_check(&inquiry, code, "no process is alive");
    }
    check_lifecycle(&inquiry);
    VEC_FREE(&inquiry.by_pid);
    promote_causes(&diagnosis->findings);
    VEC_SORT(&diagnosis->findings, compare_findings);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    finding_list_free(&diagnosis->findings);
    for (int code = 0; code < CODE_COUNT; code++)
        string_replace(&diagnosis->unchecked[code], NULL);
}

bool diagnosis_has_warning(const struct diagnosis *diagnosis)
{
    return diagnosis->findings.count > 0 && diagnosis->findings.items[0].severity != SEVERITY_INFO;
}

bool diagnosis_is_blind(const struct diagnosis *diagnosis)
{
    return diagnosis->unchecked[CODE_CPU_THROTTLED] || diagnosis->unchecked[CODE_MEMORY_NEAR_LIMIT];
}
