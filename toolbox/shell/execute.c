#include "shell/execute.h"

#include <fcntl.h>
#include <locale.h>
#include <sys/prctl.h>

#include "base/signals.h"
#include "cli/dispatch.h"
#include "shell/task.h"

struct job {
    VEC_OF(struct task);
    pid_t children[PIPELINE_STAGES_MAX]; /* 0 once reaped */
    int statuses[PIPELINE_STAGES_MAX];
    sigset_t original_mask;
};

static void job_close(struct job *job)
{
    VEC_FOREACH (task, job)
        task_close(task);
    VEC_FREE(job);
}

static int run_in_shell(struct shell *shell, const struct task *task)
{
    int saved[STDERR_FILENO + 1];
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    int status = task_run(shell, task);
    clearerr(stdout);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        dup2(saved[fd], fd);
        close_fd(&saved[fd]);
    }
    return status;
}

static void move_fd(int fd, int standard_fd)
{
    if (fd >= 0)
        dup2(fd, standard_fd);
    close_fd(&fd);
}

static _Noreturn void run_as_child(struct shell *shell, struct job *job, size_t index)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (shell->is_interactive) {
        signal(SIGINT, SIG_DFL);
        signal(SIGQUIT, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, &job->original_mask, NULL);
    shell->is_interactive = false;
    /* readline has set the locale, which would change what a pattern matches. */
    setlocale(LC_ALL, "C");
    /* The banner has made stdout flush at each line, which a pipe or a file should not. */
    if (!isatty(STDOUT_FILENO) || job->items[index].redirects.count > 0)
        setvbuf(stdout, NULL, _IOFBF, 0);
    int status = task_run(shell, &job->items[index]);
    fflush(stdout);
    _exit(status);
}

static int start_children(struct shell *shell, struct job *job, struct error *err)
{
    AUTO_CLOSE int input_fd = -1;
    for (size_t i = 0; i < job->count; i++) {
        int ends[2] = {-1, -1};
        if (i + 1 < job->count && pipe2(ends, O_CLOEXEC) < 0)
            return error_system(err, errno, "cannot make a pipe");
        pid_t child = fork();
        if (child == 0) {
            close_fd(&ends[0]);
            move_fd(input_fd, STDIN_FILENO);
            move_fd(ends[1], STDOUT_FILENO);
            run_as_child(shell, job, i);
        }
        close_fd(&ends[1]);
        close_fd(&input_fd);
        input_fd = ends[0];
        if (child < 0)
            return error_system(err, errno, "cannot start a command");
        job->children[i] = child;
    }
    return 0;
}

/* Returns whether any child is left. */
static bool reap(struct job *job)
{
    bool is_running = false;
    for (size_t i = 0; i < job->count; i++) {
        int status = 0;
        if (job->children[i] && waitpid(job->children[i], &status, WNOHANG) != 0) {
            job->children[i] = 0;
            job->statuses[i] = status_of_wait(status);
            if (WIFSIGNALED(status) && !signal_asks_to_end(WTERMSIG(status)) &&
                WTERMSIG(status) != SIGPIPE)
                output_warn("the command was ended by a signal: %s", strsignal(WTERMSIG(status)));
        }
        is_running |= job->children[i] != 0;
    }
    return is_running;
}

static void take_signal(struct shell *shell, const struct job *job, const siginfo_t *info)
{
    bool is_key = info->si_signo == SIGINT || info->si_signo == SIGQUIT;
    shell->is_interrupted = true;
    shell->is_ending |= !is_key || !shell->is_interactive;
    for (size_t i = 0; i < job->count && !(is_key && info->si_code == SI_KERNEL); i++)
        if (job->children[i])
            kill(job->children[i], info->si_signo);
}

/* A signal that we were started to ignore, as under nohup, stays ignored. */
static sigset_t awaited_signals(void)
{
    sigset_t awaited = SIGNAL_SET(SIGCHLD);
    for (int number = 1; number <= SIGTERM; number++) {
        struct sigaction action;
        if (signal_asks_to_end(number) && sigaction(number, NULL, &action) == 0 &&
            action.sa_handler != SIG_IGN)
            sigaddset(&awaited, number);
    }
    return awaited;
}

static int status_of_job(const struct shell *shell, const struct job *job)
{
    size_t i = job->count - 1;
    while (shell->switches.counts_whole_pipeline && i > 0 && job->statuses[i] == STATUS_OK)
        i--;
    return job->statuses[i];
}

static int run_job(struct shell *shell, struct job *job)
{
    fflush(stdout);
    if (job->count == 1 && task_runs_in_shell(job->items))
        return run_in_shell(shell, job->items);
    struct error err = {0};
    sigset_t awaited = awaited_signals();
    sigprocmask(SIG_BLOCK, &awaited, &job->original_mask);
    int status = start_children(shell, job, &err) < 0 ? report_failure(&err) : STATUS_OK;
    for (siginfo_t info; reap(job);)
        if (sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD)
            take_signal(shell, job, &info);
    sigprocmask(SIG_SETMASK, &job->original_mask, NULL);
    return status ?: status_of_job(shell, job);
}

static int run_pipeline(struct shell *shell, const struct pipeline *pipeline)
{
    AUTO(job_close) struct job job = {0};
    struct error err = {0};
    shell_follow_target(shell);
    VEC_FOREACH (stage, pipeline)
        if (task_prepare(shell, stage, stage != pipeline->items, VEC_ADD(&job), &err) < 0)
            return report_failure(&err);
    VEC_FOREACH (task, &job)
        if (task_open_redirects(shell, task, &err) < 0)
            return report_failure(&err);
    return run_job(shell, &job);
}

void shell_run_script(struct shell *shell, const struct script *script)
{
    shell->is_interrupted = false;
    VEC_FOREACH (pipeline, script) {
        if (shell->is_interrupted || shell->is_ending)
            break;
        if (pipeline->condition != RUN_ALWAYS &&
            (pipeline->condition == RUN_AFTER_SUCCESS) != (shell->status == STATUS_OK))
            continue;
        shell_set_status(shell, run_pipeline(shell, pipeline));
        bool is_tested =
            pipeline + 1 < script->items + script->count && pipeline[1].condition != RUN_ALWAYS;
        if (shell->switches.ends_on_failure && shell->status != STATUS_OK && !is_tested)
            shell->is_ending = true;
    }
}

void shell_run_fields(struct shell *shell, const struct field *fields, size_t count)
{
    AUTO(job_close) struct job job = {0};
    struct error err = {0};
    shell_follow_target(shell);
    shell_set_status(shell, task_prepare_fields(shell, fields, count, VEC_ADD(&job), &err) < 0
                                ? report_failure(&err)
                                : run_job(shell, &job));
}
