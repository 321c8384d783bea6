#include "base/watchdog.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/vec.h"

enum {
    /* Counting looks, not time, keeps a stop by Ctrl-Z from passing for a stall. */
    LOOKS_PER_DEADLINE = 10,
    /* How long the child may take to let go, and then to die, before it is left behind. */
    RELEASE_MSEC = 500,
    REAP_MSEC = 100,
};

#define GIVEN_UP UINT64_MAX

/* Odd during a marked call. */
static _Atomic uint64_t marks;
static const char *_Atomic current_label;

/* Shared between the caller and the child. */
struct outcome {
    atomic_bool is_set;
    int result;
    struct error err;
};

struct watch {
    const struct watched_work *work;
    struct outcome *outcome;
    int lifeline; /* each side sees the other's end close */
    VEC_OF(int);  /* the descriptors that the child started with */
};

static void add_mark(void)
{
    uint64_t seen = marks;
    if (seen == GIVEN_UP || !atomic_compare_exchange_strong(&marks, &seen, seen + 1))
        for (;;)
            pause();
}

void watchdog_enter(const char *label)
{
    current_label = label;
    add_mark();
}

void watchdog_leave(void)
{
    add_mark();
}

static void note_descriptors(struct watch *watch)
{
    AUTO_CLOSEDIR DIR *listing = NULL;
    uint64_t fd;
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        VEC_PUSH(watch, standard);
    if (directory_open(AT_FDCWD, "/proc/self/fd", &listing) < 0)
        return;
    for (struct dirent *entry; (entry = directory_next(listing));)
        if (parse_u64(entry->d_name, &fd) == 0 && fd > STDERR_FILENO && (int)fd != dirfd(listing) &&
            (int)fd != watch->lifeline)
            VEC_PUSH(watch, (int)fd);
}

/* True once one call has lasted a whole deadline; false if the caller has gone. */
static bool await_stall(const struct watch *watch)
{
    uint64_t pause_usec = watch->work->timeout_usec / LOOKS_PER_DEADLINE;
    struct pollfd caller = {.fd = watch->lifeline, .events = POLLIN};
    uint64_t before = 0;
    for (int looks = 0; poll_until(&caller, 1, monotonic_usec() + pause_usec) == 0;) {
        uint64_t now = marks;
        looks = now == before && now % 2 ? looks + 1 : 0;
        before = now;
        if (looks >= LOOKS_PER_DEADLINE && atomic_compare_exchange_strong(&marks, &now, GIVEN_UP))
            return true;
    }
    return false;
}

static void *keep_watch(void *argument)
{
    struct watch *watch = argument;
    bool is_stuck = await_stall(watch);
    if (is_stuck) {
        watch->outcome->result =
            error_system(&watch->outcome->err, ETIME, "cannot read %.800s", current_label);
        watch->outcome->is_set = true;
    }
    if (watch->work->abandon)
        watch->work->abandon(watch->work->context, is_stuck);
    /* Work that still runs must not find another file under a number that it holds. */
    int inert_fd = open("/", O_PATH | O_CLOEXEC);
    VEC_FOREACH (fd, watch)
        if (dup2(inert_fd, *fd) < 0)
            close(*fd);
    shutdown(watch->lifeline, SHUT_RDWR);
    kill(getpid(), SIGKILL);
    return NULL;
}

static _Noreturn void run_child(struct watch *watch)
{
    const struct watched_work *work = watch->work;
    struct error err = {0};
    /* These reach the caller, which lets go of the lifeline. They would kill the watcher too. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    note_descriptors(watch);

    int result = work->prepare ? work->prepare(work->context, &err) : 0;
    pthread_t watcher;
    int problem = result < 0 ? 0 : pthread_create(&watcher, NULL, keep_watch, watch);
    if (problem)
        result = error_system(&err, problem, "cannot start a thread");
    if (result >= 0)
        result = work->run(work->context, &err);
    watch->outcome->result = result;
    watch->outcome->err = err;
    watch->outcome->is_set = true;
    _exit(0);
}

/* Returns the signal that ended the child, or 0. */
static int await_child(pid_t child, int lifeline)
{
    struct pollfd released = {.fd = lifeline, .events = POLLIN};
    if (poll_until(&released, 1, NO_DEADLINE) < 0) {
        shutdown(lifeline, SHUT_WR);
        poll(&released, 1, RELEASE_MSEC);
        kill(child, SIGKILL);
    }
    int status = 0;
    uint64_t deadline = monotonic_usec() + REAP_MSEC * USEC_PER_MSEC;
    while (waitpid(child, &status, WNOHANG) == 0 && monotonic_usec() < deadline)
        usleep(100);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static int run_with_outcome(const struct watched_work *work, struct outcome *outcome,
                            struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, errno, "cannot start a worker");
    AUTO_CLOSE int own_end = ends[0];
    AUTO_CLOSE int child_end = ends[1];
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        return error_system(err, errno, "cannot start a worker");
    if (child == 0) {
        close_fd(&own_end);
        run_child(&(struct watch){.work = work, .outcome = outcome, .lifeline = child_end});
    }
    close_fd(&child_end);
    interrupts_catch();
    int child_signal = await_child(child, own_end);

    int fatal_signal = interrupted() ?: child_signal == SIGPIPE ? SIGPIPE : 0;
    if (fatal_signal) {
        signal(fatal_signal, SIG_DFL);
        raise(fatal_signal);
    }
    if (!outcome->is_set)
        return error_set(err, STATUS_CANNOT_MEASURE, "the worker ended early: %s",
                         child_signal ? strsignal(child_signal) : "it gave no result");
    if (outcome->result < 0 && err)
        *err = outcome->err;
    return outcome->result;
}

int watchdog_run(const struct watched_work *work, struct error *err)
{
    struct outcome *outcome =
        mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return error_system(err, errno, "cannot start a worker");
    int result = run_with_outcome(work, outcome, err);
    munmap(outcome, sizeof(*outcome));
    return result;
}
