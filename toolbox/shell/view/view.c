#include "shell/view/view.h"

#include <sched.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/signals.h"
#include "output/terminal_filter.h"
#include "shell/script_text.h"
#include "shell/view/init.h"

/* A start makes and removes namespaces, which takes a busy machine a while. */
#define START_PATIENCE 5

enum {
    WATCH_SIGNALS = RELAY_STREAMS,
    WATCH_REPORTS,
    WATCH_TARGET,
    WATCH_COUNT,
};

struct supervisor {
    const struct view_request *request;
    struct relay relay;
    struct terminal_filter filters[STANDARD_FDS];
    struct script_cleaner cleaner;
    int signal_fd, reports_fd;
    int target_fd; /* -1 once it has stopped */
    pid_t init;
    bool is_ready;
    int ending_signal;
    uint64_t deadline_usec;
};

static void show(void *context, int fd, const char *bytes, size_t length)
{
    struct supervisor *supervisor = context;
    AUTO_BUFFER struct buffer safe = {0};
    if (bytes)
        terminal_filter_add(&supervisor->filters[fd], bytes, length, &safe);
    else
        terminal_filter_end(&supervisor->filters[fd], &safe);
    for (size_t done = 0; done < safe.length;) {
        poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        ssize_t written = write(fd, safe.data + done, safe.length - done);
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            break;
        done += (size_t)MAX(written, 0);
    }
}

static size_t clean_script(void *context, char *bytes, size_t length)
{
    struct supervisor *supervisor = context;
    AUTO_BUFFER struct buffer clean = {0};
    script_clean(&supervisor->cleaner, bytes, length, &clean);
    memcpy(bytes, buffer_text(&clean), clean.length);
    return clean.length;
}

static int open_relay(struct supervisor *supervisor, struct error *err)
{
    const struct view_request *request = supervisor->request;
    struct relay *relay = &supervisor->relay;
    int result = relay_open(relay, (uid_t)-1, request->keys, err);
    relay->show = show;
    relay->context = supervisor;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        supervisor->filters[fd].allows_drawing = relay->keyboard_fd >= 0;
    if (request->script_start && relay->streams[STDIN_FILENO].to >= 0) {
        relay_prepend_input(relay, request->script_start);
        relay->edit_input = clean_script;
    }
    return result;
}

static int catch_signals(void)
{
    /* Blocked, the last two become errors of the relay's write() and read(). */
    sigset_t blocked = SIGNAL_SET(SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH, SIGPIPE, SIGTTIN);
    sigset_t caught = SIGNAL_SET(SIGWINCH);
    /* One that we were started to ignore, as under nohup, stays ignored. */
    for (int number = 1; number <= SIGTERM; number++) {
        struct sigaction action;
        if (signal_asks_to_end(number) && sigaction(number, NULL, &action) == 0 &&
            action.sa_handler != SIG_IGN)
            sigaddset(&caught, number);
    }
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    return signalfd(-1, &caught, SFD_CLOEXEC);
}

static int start_init(struct supervisor *supervisor, const struct view_plan *plan,
                      struct error *err)
{
    int ends[2];
    AUTO_CLOSE int own_pids_fd = file_open(AT_FDCWD, "/proc/self/ns/pid", O_RDONLY);
    if (own_pids_fd < 0 || (supervisor->signal_fd = catch_signals()) < 0 ||
        pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, errno, "cannot start busybox");
    supervisor->reports_fd = ends[0];
    AUTO_CLOSE int report_fd = ends[1];
    if (unshare(CLONE_NEWPID) < 0)
        return error_system(err, errno, "cannot make a PID namespace for busybox");
    pid_t init = fork();
    if (init == 0) {
        close(supervisor->reports_fd);
        relay_attach(&supervisor->relay);
        /* If a mount holds it for good, it must not hold the caller's terminal or pipeline. */
        supervisor->relay.is_raw = false;
        relay_close(&supervisor->relay);
        view_init(plan, report_fd);
    }
    int result = init < 0 ? error_system(err, errno, "cannot start busybox") : 0;
    supervisor->init = MAX(init, 0);
    /* Our later children belong outside. */
    setns(own_pids_fd, CLONE_NEWPID);
    return result ?: capabilities_keep_only(CAPABILITY(CAP_KILL), err);
}

static void take_signal(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    if (read(supervisor->signal_fd, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGWINCH) {
        relay_copy_window_size(&supervisor->relay);
        return;
    }
    kill(supervisor->init, (int)info.ssi_signo);
    /* A trap gets some time. A process that waits for a stuck mount may never end. */
    bool may_wait = supervisor->is_ready && !supervisor->ending_signal;
    supervisor->deadline_usec =
        monotonic_usec() + (may_wait ? supervisor->request->host->timeout_usec : 0);
    supervisor->ending_signal = (int)info.ssi_signo;
}

/* A second overlay on the same layers, after a restart, must not be written through the first. */
static int take_end_of_target(struct supervisor *supervisor, struct error *err)
{
    const char *name = supervisor->request->target->container.name;
    supervisor->target_fd = -1;
    if (supervisor->request->is_writable)
        return error_set(err, STATUS_NO_TARGET, "%s has stopped, so its files cannot be written",
                         name);
    bool is_raw = supervisor->relay.is_raw;
    if (is_raw)
        show(supervisor, STDOUT_FILENO, "\r\n", 2);
    output_warn("%s has stopped; its files may be out of date here, or gone", name);
    if (is_raw)
        show(supervisor, STDOUT_FILENO, "\r", 1);
    return 0;
}

/* Returns -EINPROGRESS while busybox runs. */
static int take_report(struct supervisor *supervisor, struct error *err)
{
    struct view_report report;
    if (read(supervisor->reports_fd, &report, sizeof(report)) != sizeof(report))
        return error_set(err, STATUS_CANNOT_MEASURE, "busybox was killed");
    if (report.event == VIEW_ENDED)
        return report.status;
    if (report.event == VIEW_FAILED) {
        *err = report.error;
        return -ECANCELED;
    }
    supervisor->is_ready = true;
    if (!supervisor->ending_signal)
        supervisor->deadline_usec = NO_DEADLINE;
    relay_start(&supervisor->relay);
    return -EINPROGRESS;
}

static int supervise(struct supervisor *supervisor, struct error *err)
{
    struct relay *relay = &supervisor->relay;
    int result = -EINPROGRESS;
    while (result == -EINPROGRESS) {
        struct pollfd fds[WATCH_COUNT] = {
            [WATCH_SIGNALS] = {.fd = supervisor->signal_fd, .events = POLLIN},
            [WATCH_REPORTS] = {.fd = supervisor->reports_fd, .events = POLLIN},
            [WATCH_TARGET] = {.fd = supervisor->target_fd, .events = POLLIN},
        };
        relay_prepare_poll(relay, fds);
        for (int i = 0; i < RELAY_STREAMS && !supervisor->is_ready; i++)
            fds[i].fd = -1;
        if (poll_until(fds, WATCH_COUNT, supervisor->deadline_usec) <= 0 ||
            (supervisor->ending_signal && monotonic_usec() >= supervisor->deadline_usec))
            return supervisor->ending_signal
                       ? status_of_signal(supervisor->ending_signal)
                       : error_system(err, ETIME, "cannot copy the container's mounts");
        relay_move(relay, fds);
        if (relay->saw_quit_key)
            return status_of_signal(SIGQUIT);
        if (fds[WATCH_SIGNALS].revents)
            take_signal(supervisor);
        if (fds[WATCH_TARGET].revents && take_end_of_target(supervisor, err) < 0)
            return -ESRCH;
        if (fds[WATCH_REPORTS].revents)
            result = take_report(supervisor, err);
    }
    return result;
}

/* The kernel ends every process of a PID namespace with its first. One that is stuck is left. */
static void end_init(pid_t init)
{
    kill(init, SIGKILL);
    uint64_t deadline = monotonic_usec() + USEC_PER_SEC;
    while (waitpid(init, NULL, WNOHANG) == 0 && monotonic_usec() < deadline)
        poll(NULL, 0, 1);
}

static void finish(struct supervisor *supervisor)
{
    struct relay *relay = &supervisor->relay;
    if (supervisor->init)
        end_init(supervisor->init);
    /* A reader that has stalled must not make us deaf to signals. */
    sigset_t endings = SIGNAL_SET(SIGHUP, SIGINT, SIGQUIT, SIGTERM);
    if (!relay->is_raw)
        sigprocmask(SIG_UNBLOCK, &endings, NULL);
    if (supervisor->is_ready && !supervisor->ending_signal)
        relay_drain(relay);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        show(supervisor, fd, NULL, 0);
    relay_close(relay);
    close_fd(&supervisor->signal_fd);
    close_fd(&supervisor->reports_fd);
}

int view_run(const struct view_request *request, struct error *err)
{
    AUTO(view_plan_close) struct view_plan plan = {0};
    int result = view_plan_make(request, &plan, err);
    if (result < 0)
        return result;
    const struct target *target = request->target;
    struct supervisor supervisor = {
        .request = request,
        .signal_fd = -1,
        .reports_fd = -1,
        .target_fd = target && !plan.stopped.is_open ? target->pidfd : -1,
        .deadline_usec = monotonic_usec() + START_PATIENCE * request->host->timeout_usec,
    };
    result = open_relay(&supervisor, err)
                 ?: start_init(&supervisor, &plan, err) ?: supervise(&supervisor, err);
    finish(&supervisor);
    /* What we have dropped since is not why it failed. */
    err->code = 0;
    if (result < 0 && !supervisor.is_ready && target && !plan.stopped.is_open)
        return target_check_alive(target, err) ?: result;
    if (result < 0)
        return result;
    if (supervisor.relay.write_error)
        return error_system(err, supervisor.relay.write_error, "cannot write the output");
    if (target && stopped_files_were_removed(&plan.stopped))
        return error_set(err, STATUS_NO_TARGET, "%s was removed before the work was complete",
                         target->container.name);
    return supervisor.relay.has_lost_reader && result == 0 ? status_of_signal(SIGPIPE) : result;
}

void view_give_no_input(void)
{
    AUTO_CLOSE int nothing_fd = file_open(AT_FDCWD, "/dev/null", O_RDONLY);
    if (nothing_fd >= 0)
        dup2(nothing_fd, STDIN_FILENO);
}
