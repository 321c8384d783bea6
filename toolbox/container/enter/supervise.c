#include "container/enter/supervise.h"

#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/signals.h"
#include "container/enter/relay.h"
#include "container/enter/stage.h"

/* A start takes CPU time, which a throttled container hands out slowly. */
#define START_PATIENCE 5

struct supervisor {
    const struct target *target;
    struct entry_plan *plan;
    struct relay relay;
    int signal_fd;
    pid_t stage;
    pid_t program;
};

static int catch_signals(struct entry_plan *plan)
{
    sigset_t caught =
        SIGNAL_SET(SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD);
    sigprocmask(SIG_BLOCK, &caught, &plan->signal_mask);
    /* Blocked, these become errors of the relay's write() and read(). */
    sigset_t silenced = SIGNAL_SET(SIGPIPE, SIGTTIN);
    if (entry_is_inside(plan))
        sigprocmask(SIG_BLOCK, &silenced, NULL);
    return signalfd(-1, &caught, SFD_CLOEXEC);
}

static bool is_our_child(pid_t pid)
{
    siginfo_t unused;
    return pid > 0 && waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* The pipe's other end has been inside the container, so nothing in a report is taken on trust. */
static int take_report(struct supervisor *supervisor, struct entry_report *report,
                       struct program_outcome *outcome, struct error *err)
{
    if (report->event == ENTRY_FORKED && is_our_child(report->pid)) {
        supervisor->program = report->pid;
    } else if (report->event == ENTRY_EXEC_FAILED) {
        outcome->exec_error = report->error.code;
    } else {
        error_record(err, STATUS_CANNOT_MEASURE, 0, "%.*s", (int)sizeof(report->error.message) - 1,
                     report->error.message);
        err->code = report->error.code;
        return -ECANCELED;
    }
    return 0;
}

static int await_start(struct supervisor *supervisor, int reports_fd,
                       struct program_outcome *outcome, struct error *err)
{
    uint64_t patience = START_PATIENCE * supervisor->target->host->timeout_usec;
    uint64_t deadline = monotonic_usec() + patience;
    while (monotonic_usec() < deadline &&
           poll_until(&(struct pollfd){.fd = reports_fd, .events = POLLIN}, 1, deadline) > 0) {
        struct entry_report report;
        if (read(reports_fd, &report, sizeof(report)) != sizeof(report))
            return 0;
        int result = take_report(supervisor, &report, outcome, err);
        if (result < 0)
            return result;
    }
    kill(supervisor->program, SIGKILL);
    return error_system(err, ETIME, "the program did not start");
}

static bool is_frozen(const struct supervisor *supervisor)
{
    AUTO(cgroup_close) struct cgroup freezer = {0};
    return supervisor->plan->joins_cgroup &&
           target_open_cgroup(supervisor->target, CGROUP_FREEZER, &freezer, NULL) == 0 &&
           cgroup_is_frozen(&freezer);
}

/* Returns the signal if it is one that asks for an end, and otherwise 0. */
static int pass_on_signal(const struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    if (read(supervisor->signal_fd, &info, sizeof(info)) != sizeof(info))
        return 0;
    int number = (int)info.ssi_signo;
    bool is_from_terminal = info.ssi_code == SI_KERNEL && number != SIGHUP && number != SIGALRM;
    if (number == SIGWINCH && supervisor->relay.is_open && supervisor->relay.terminal_fd >= 0)
        relay_copy_window_size(&supervisor->relay);
    else if (number != SIGCHLD && !is_from_terminal)
        kill(supervisor->program, number);
    else if (number != SIGCHLD && supervisor->relay.is_open)
        kill(-supervisor->program, number); /* outside, it shares our terminal and has heard */
    return signal_asks_to_end(number) ? number : 0;
}

static int await_end(struct supervisor *supervisor)
{
    struct relay *relay = &supervisor->relay;
    for (;;) {
        struct pollfd fds[RELAY_STREAMS + 1];
        relay_prepare_poll(relay, fds);
        fds[RELAY_STREAMS] = (struct pollfd){.fd = supervisor->signal_fd, .events = POLLIN};
        if (poll(fds, ARRAY_LENGTH(fds), -1) <= 0)
            continue;
        relay_move(relay, fds);

        int ending = relay->saw_interrupt_key ? SIGINT : 0;
        relay->saw_interrupt_key = false;
        if (fds[RELAY_STREAMS].revents) {
            int status;
            if (waitpid(supervisor->program, &status, WNOHANG) > 0)
                return status_of_wait(status);
            ending = pass_on_signal(supervisor) ?: ending;
        }
        /* A frozen program handles no signal, and the operator must not be stuck with it. */
        if (ending && is_frozen(supervisor)) {
            kill(supervisor->program, SIGKILL);
            return status_of_signal(ending);
        }
    }
}

static int start(struct supervisor *supervisor, char *const *words, struct program_outcome *outcome,
                 struct error *err)
{
    struct entry_plan *plan = supervisor->plan;
    int ends[2];
    if (supervisor->signal_fd < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, errno, "cannot start the program");
    AUTO_CLOSE int reports_fd = ends[0];
    plan->report_fd = ends[1];

    supervisor->program = supervisor->stage = fork();
    if (supervisor->stage < 0)
        return error_system(err, errno, "cannot start the program");
    if (supervisor->stage == 0) {
        close(reports_fd);
        relay_attach(&supervisor->relay);
        entry_stage_begin(plan, words);
    }
    entry_plan_close(plan);
    int result = await_start(supervisor, reports_fd, outcome, err);
    /* Until it is reaped, the stage takes up one of the container's PIDs. */
    if (result == 0 && supervisor->program != supervisor->stage)
        waitpid(supervisor->stage, NULL, 0);
    return result;
}

/* A zombie that outlived us would sit in the container until the host's init got round to it. */
static void reap_failed_start(void)
{
    uint64_t deadline = monotonic_usec() + USEC_PER_SEC;
    while (waitpid(-1, NULL, WNOHANG) >= 0 && monotonic_usec() < deadline)
        poll(NULL, 0, 1);
}

int entry_run(const struct target *target, struct entry_plan *plan, char *const *words,
              struct program_outcome *outcome, struct error *err)
{
    struct supervisor supervisor = {.target = target, .plan = plan};
    struct relay *relay = &supervisor.relay;
    *outcome = (struct program_outcome){0};
    if (isatty(STDOUT_FILENO))
        snprintf(plan->terminal_type, sizeof(plan->terminal_type), "%s", getenv("TERM") ?: "");

    uid_t owner = plan->is_confined ? plan->host_uid : (uid_t)-1;
    int result = entry_is_inside(plan) ? relay_open(relay, owner, RELAY_KEYS_FROM_STDIN, err) : 0;
    supervisor.signal_fd = catch_signals(plan);
    if (result == 0)
        result = start(&supervisor, words, outcome, err);
    bool has_started = result == 0 && !outcome->exec_error;
    if (has_started) {
        relay_start(relay);
        outcome->status = await_end(&supervisor);
    } else {
        reap_failed_start();
    }

    /* A reader that has stalled must not make us deaf to signals. */
    sigset_t endings = SIGNAL_SET(SIGHUP, SIGINT, SIGQUIT, SIGTERM);
    if (!relay->is_raw && relay->is_open)
        sigprocmask(SIG_UNBLOCK, &endings, NULL);
    if (has_started)
        relay_drain(relay);
    relay_close(relay);
    close_fd(&supervisor.signal_fd);
    if (result == 0 && relay->write_error)
        return error_system(err, relay->write_error, "cannot write the program's output");
    return result;
}
