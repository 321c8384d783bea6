/* Process trees in the shapes that trip tools up. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static void *idle_thread(void *unused)
{
    workload_idle();
    return unused;
}

static void run_threads(int argc, char **argv)
{
    for (long left = workload_number(argc, argv, 1, WORKLOAD_REQUIRED); left > 0; left--)
        workload_thread(idle_thread, NULL);
}
WORKLOAD_COMMAND(run_threads, "threads", "N", "more threads, which idle");

static void *announce_main_exit(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    workload_ready();
    workload_idle();
}

static void run_main_exits(int argc, char **argv)
{
    static pthread_t main_thread;
    (void)argc, (void)argv;
    main_thread = pthread_self();
    workload_thread(announce_main_exit, &main_thread);
    pthread_exit(NULL);
}
WORKLOAD_COMMAND(run_main_exits, "main-exits", "", "go on in another thread; the last command");

static void run_chain(int argc, char **argv)
{
    long depth = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    int done[2];
    char byte = 0;
    workload_check(pipe(done), "pipe");
    if (workload_fork() == 0) {
        while (--depth > 0)
            if (workload_fork() != 0)
                workload_idle();
        workload_check(write(done[1], &byte, 1), "write");
        workload_idle();
    }
    workload_check(read(done[0], &byte, 1), "read");
}
WORKLOAD_COMMAND(run_chain, "chain", "DEPTH", "a child with a child with a child ...");

static void *fork_forever(void *unused)
{
    for (;;) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        if (child > 0)
            waitpid(child, NULL, 0);
        else
            usleep(10000);
    }
    return unused;
}

static void run_churn(int argc, char **argv)
{
    (void)argc, (void)argv;
    workload_thread(fork_forever, NULL);
}
WORKLOAD_COMMAND(run_churn, "churn", "", "fork and reap without pause, in a new thread");

static void run_breed(int argc, char **argv)
{
    long left = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    if (workload_fork() != 0)
        return;
    for (; left > 0; left--) {
        usleep(2000);
        if (workload_fork() != 0)
            break;
    }
    workload_idle();
}
WORKLOAD_COMMAND(run_breed, "breed", "N",
                 "grow a chain by a process every 2 ms, in the background");

static void run_stick(int argc, char **argv)
{
    (void)argc, (void)argv;
    if (workload_fork() != 0)
        return;
    /* A parent sleeps in state D until its vfork() child execs or exits. */
    /* NOLINTBEGIN(clang-analyzer-*): never returning from the child is the point. */
    if (vfork() == 0) {
        pause();
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-*) */
    _exit(0);
}
WORKLOAD_COMMAND(run_stick, "stick", "", "a child that stays in state D");

static void set_title(int argc, char **argv)
{
    char *title = strdup(workload_word(argc, argv, 1));
    char **last = environ;
    while (last[0] && last[1])
        last++;
    if (!title || !*last || strlen(title) >= (size_t)(strchr(*last, '\0') - *environ))
        workload_die("the environment has no room for the title");
    strncpy(*environ, title, (size_t)(strchr(*last, '\0') - *environ));
    free(title);
}
WORKLOAD_COMMAND(set_title, "set-title", "TEXT", "overwrite the environment, as nginx does");
