/* Finds commands by name and runs them. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

/* Longer than any test, and short enough that a crashed run does not spin for good. */
#define DEFAULT_LIFETIME_SECONDS 900

/* The linker defines these around any section whose name is a C identifier. */
extern const WorkloadCommand *const commands_begin[] __asm__("__start_workload_commands");
extern const WorkloadCommand *const commands_end[] __asm__("__stop_workload_commands");

static const WorkloadCommand *find_command(const char *name)
{
    for (const WorkloadCommand *const *entry = commands_begin; entry != commands_end; entry++)
        if (strcmp((*entry)->name, name) == 0)
            return *entry;
    workload_die("no command '%s'; --help lists them", name);
}

static void print_help(void)
{
    puts("Usage: workload COMMAND [ARGS] [+ COMMAND [ARGS]]...\n"
         "Runs the commands in order, prints \"ready\", then idles.\n");
    for (const WorkloadCommand *const *entry = commands_begin; entry != commands_end; entry++)
        printf("  %-12s %-32s %s\n", (*entry)->name, (*entry)->arguments, (*entry)->summary);
}

void workload_run(int argc, char **argv, const char *separator)
{
    for (int first = 0; first < argc;) {
        int end = first;
        while (end < argc && strcmp(argv[end], separator) != 0)
            end++;
        argv[end] = NULL;
        if (end > first)
            find_command(argv[first])->run(end - first, argv + first);
        first = end + 1;
    }
}

static void exit_on_signal(int number)
{
    _exit(128 + number);
}

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "--help") == 0) {
        print_help();
        return argc < 2 ? 2 : 0;
    }

    /* The kernel drops a signal to a namespace's PID 1 unless it has a handler. */
    struct sigaction leave = {.sa_handler = exit_on_signal};
    workload_check(sigaction(SIGALRM, &leave, NULL), "sigaction");
    workload_check(sigaction(SIGTERM, &leave, NULL), "sigaction");
    workload_set_lifetime(DEFAULT_LIFETIME_SECONDS);

    /* Blocked before any thread exists, so that only `await` takes it. */
    sigset_t resume;
    sigemptyset(&resume);
    sigaddset(&resume, SIGUSR1);
    workload_check(sigprocmask(SIG_BLOCK, &resume, NULL), "sigprocmask");

    workload_run(argc - 1, argv + 1, "+");
    workload_ready();
    workload_idle();
}
