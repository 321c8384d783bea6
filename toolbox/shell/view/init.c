#include "shell/view/init.h"

#include <grp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/signals.h"
#include "shell/view/root.h"

static void report(int report_fd, struct view_report message)
{
    if (write(report_fd, &message, sizeof(message)) < 0 || message.event != VIEW_READY)
        _exit(STATUS_FAILED);
}

/* A stopped container has no host name, and the host's must not pass for it. */
static int enter_other_namespaces(const struct view_plan *plan, struct error *err)
{
    static const char no_name[] = "(unknown)";
    if (unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) < 0 ||
        (plan->uts_fd >= 0 ? setns(plan->uts_fd, CLONE_NEWUTS)
                           : sethostname(no_name, strlen(no_name))) < 0)
        return error_system(err, errno, "cannot make namespaces for busybox");
    return 0;
}

static int close_descriptors(int self_fd, int report_fd, int user_fd)
{
    AUTO_CLOSEDIR DIR *listing = NULL;
    int result = directory_open(self_fd, "fd", &listing);
    for (struct dirent *entry; result == 0 && (entry = directory_next(listing));) {
        pid_t fd;
        if (parse_pid(entry->d_name, &fd) == 0 && fd > STDERR_FILENO && fd != dirfd(listing) &&
            fd != report_fd && fd != user_fd)
            close(fd);
    }
    return result;
}

static int give_up_rights(const struct view_plan *plan, int self_fd, int report_fd,
                          struct error *err)
{
    int result = close_descriptors(self_fd, report_fd, plan->user_fd);
    if (result < 0)
        return error_system(err, result, "cannot close the host's files");
    /* A core dump may be handed to a program of the host's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (setgroups(0, NULL) < 0 || (plan->user_fd >= 0 && setns(plan->user_fd, CLONE_NEWUSER) < 0))
        return error_system(err, errno, "cannot become the container's user");
    close(plan->user_fd);
    result = credentials_adopt(plan->credentials, err);
    if (result < 0)
        return result;
    /* A change of user resets both. Our memory is cgdbg's, and our directory covers /proc. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return error_system(err, errno, "cannot protect the first process");
    result = view_filter_system_calls();
    return result < 0 ? error_system(err, result, "cannot filter busybox's system calls") : 0;
}

static _Noreturn void become_busybox(const struct view_request *request, int report_fd)
{
    const char *name = request->target_spec
                           ?: request->target ? request->target->container.name
                                              : "";
    const char *const *environment = STRINGS(
        "PATH=" VIEW_OWN "/bin", "HOME=" VIEW_OWN "/home", "TMPDIR=" VIEW_OWN "/home",
        "SHELL=" VIEW_OWN "/bin/sh", "ENV=" VIEW_PROFILE, "LANG=C.UTF-8", "TERM=vt100",
        "LS_COLORS=none", "PS1=$CGDBG_TARGET:$PWD \\$ ", xasprintf("CGDBG_TARGET=%s", name));
    setsid();
    if (isatty(STDOUT_FILENO))
        ioctl(STDOUT_FILENO, TIOCSCTTY, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);

    struct view_report failure = {.event = VIEW_FAILED};
    if (request->directory && chdir(request->directory) < 0) {
        error_record(&failure.error, STATUS_FAILED, errno, "busybox cannot work in %s",
                     request->directory);
    } else {
        execve(VIEW_OWN "/busybox", (char *const *)request->words, (char *const *)environment);
        error_record(&failure.error, STATUS_CANNOT_MEASURE, errno, "cannot run busybox");
    }
    report(report_fd, failure);
    _exit(STATUS_FAILED);
}

static int await_busybox(pid_t busybox, const sigset_t *awaited)
{
    for (;;) {
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == busybox)
                return status_of_wait(status);
        /* A sender outside our PID namespace has no number here. */
        siginfo_t info;
        if (sigwaitinfo(awaited, &info) > 0 && info.si_signo != SIGCHLD && info.si_pid == 0)
            kill(-1, info.si_signo);
    }
}

void view_init(const struct view_plan *plan, int report_fd)
{
    sigset_t awaited = SIGNAL_SET(SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    /* A signal to our process group must not reach the caller's. */
    setsid();

    struct view_report failure = {.event = VIEW_FAILED};
    struct error *err = &failure.error;
    int self_fd = file_open(AT_FDCWD, "/proc/self", O_PATH);
    if (self_fd < 0)
        error_record(err, STATUS_CANNOT_MEASURE, -self_fd, "cannot open /proc/self");
    if (self_fd < 0 || enter_other_namespaces(plan, err) < 0 ||
        view_enter_root(plan, self_fd, err) < 0 ||
        give_up_rights(plan, self_fd, report_fd, err) < 0)
        report(report_fd, failure);
    /* This also ends us if the caller died while no signal was asked for. */
    report(report_fd, (struct view_report){.event = VIEW_READY});

    pid_t busybox = fork();
    if (busybox == 0)
        become_busybox(plan->request, report_fd);
    if (busybox < 0) {
        error_record(err, STATUS_CANNOT_MEASURE, errno, "cannot start busybox");
        report(report_fd, failure);
    }
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    int status = await_busybox(busybox, &awaited);
    report(report_fd, (struct view_report){.event = VIEW_ENDED, .status = status});
    _exit(STATUS_OK);
}
