/* Stacks that a profiler must find. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

#define OWN_FRAME __attribute__((noinline))

static volatile unsigned long turns;

static OWN_FRAME void hot_function(void)
{
    for (int i = 0; i < 900000; i++)
        turns++;
    /* A function that calls nothing gets no frame, and so would hide its caller. */
    getppid();
    turns++;
}

static OWN_FRAME void warm_function(void)
{
    for (int i = 0; i < 100000; i++)
        turns--;
    getppid();
    turns--;
}

static OWN_FRAME _Noreturn void *hot_caller(void *unused)
{
    (void)unused;
    for (;;) {
        hot_function();
        warm_function();
    }
}

static void run_hot(int argc, char **argv)
{
    (void)argc, (void)argv;
    workload_thread(hot_caller, NULL);
}
WORKLOAD_COMMAND(run_hot, "hot", "", "spend 90% in hot_function and 10% in warm_function");

static OWN_FRAME _Noreturn void *napping_thread(void *unused)
{
    (void)unused;
    for (;;)
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

static void run_nap(int argc, char **argv)
{
    (void)argc, (void)argv;
    workload_thread(napping_thread, NULL);
}
WORKLOAD_COMMAND(run_nap, "nap", "", "sleep 20 ms at a time, in a new thread");

static void run_jit(int argc, char **argv)
{
#ifdef __aarch64__
    static const unsigned char jump_to_itself[] = {0, 0, 0, 0x14};
#else
    static const unsigned char jump_to_itself[] = {0xeb, 0xfe};
#endif
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[32];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (code == MAP_FAILED || !map)
        workload_die("jit: %m");
    memcpy(code, jump_to_itself, sizeof(jump_to_itself));
    __builtin___clear_cache(code, code + sizeof(jump_to_itself));
    fprintf(map, "%lx 10 %s\n", (unsigned long)code, workload_word(argc, argv, 1));
    fclose(map);
    workload_thread((void *(*)(void *))code, NULL);
}
WORKLOAD_COMMAND(run_jit, "jit", "NAME", "spin in generated code that /tmp/perf-PID.map names");
