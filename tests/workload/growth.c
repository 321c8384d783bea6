/* Things that grow at a known rate. Each takes a step every 50 ms, in a new thread. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

enum {
    STEPS_PER_SECOND = 20
};

struct growth {
    void (*step)(const struct growth *growth, long number);
    const char *path;
    size_t bytes; /* in each step */
    long steps_in_cycle;
};

/* A step that is late is made up for, so that the rate holds on a busy machine. */
static void *grow_forever(void *context)
{
    const struct growth *growth = context;
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long number = 0;; number++) {
        growth->step(growth, number);
        due.tv_nsec += 1000000000 / STEPS_PER_SECOND;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    return context;
}

static void start_growth(struct growth growth)
{
    workload_thread(grow_forever, memcpy(malloc(sizeof(growth)), &growth, sizeof(growth)));
}

static size_t bytes_in_step(int argc, char **argv, int index)
{
    return ((size_t)workload_number(argc, argv, index, WORKLOAD_REQUIRED) << 20) / STEPS_PER_SECOND;
}

__attribute__((noinline)) static void remember_session(const struct growth *growth, long number)
{
    static char *area;
    const size_t area_bytes = 4ULL << 30;
    if (!area) {
        area = mmap(NULL, area_bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        madvise(area, area_bytes, MADV_NOHUGEPAGE);
    }
    size_t start =
        (growth->steps_in_cycle ? number % growth->steps_in_cycle : number) * growth->bytes;
    if (start == 0)
        madvise(area, area_bytes, MADV_DONTNEED);
    for (size_t at = start; at < start + growth->bytes && at < area_bytes; at += 1024)
        ((volatile char *)area)[at] = 1;
}

static void run_grow_memory(int argc, char **argv)
{
    start_growth((struct growth){.step = remember_session,
                                 .bytes = bytes_in_step(argc, argv, 1),
                                 .steps_in_cycle =
                                     workload_number(argc, argv, 2, 0) * STEPS_PER_SECOND / 1000});
}
WORKLOAD_COMMAND(run_grow_memory, "grow-memory", "MIB_PER_SECOND [MSEC]",
                 "in remember_session; give it all back after each MSEC");

static void run_grow_slowly(int argc, char **argv)
{
    start_growth(
        (struct growth){.step = remember_session, .bytes = bytes_in_step(argc, argv, 1) >> 10});
}

WORKLOAD_COMMAND(run_grow_slowly, "grow-slowly", "KIB_PER_SECOND", "the same, for ever");

static void run_spike(int argc, char **argv)
{
    size_t bytes = (size_t)workload_number(argc, argv, 1, WORKLOAD_REQUIRED) << 20;
    munmap(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
                0),
           bytes);
}
WORKLOAD_COMMAND(run_spike, "spike", "MIB", "touch memory, and give it back");

static void *rest_by_name(void *number)
{
    char name[16];
    snprintf(name, sizeof(name), "retry-%d", (int)(long)number);
    prctl(PR_SET_NAME, name);
    workload_idle();
}

static void start_resting_thread(const struct growth *growth, long number)
{
    (void)growth;
    workload_thread(rest_by_name, (void *)number); /* NOLINT(performance-no-int-to-ptr) */
}

static void run_grow_threads(int argc, char **argv)
{
    (void)argc, (void)argv;
    start_growth((struct growth){.step = start_resting_thread});
}
WORKLOAD_COMMAND(run_grow_threads, "grow-threads", "", "start 20 threads a second, named retry-N");

static void append_to_file(const struct growth *growth, long number)
{
    static int fd;
    static char *zeros;
    if (number == 0) {
        fd = (int)workload_check(open(growth->path, O_WRONLY | O_CREAT | O_APPEND, 0644), "open");
        zeros = calloc(1, growth->bytes);
    }
    if (growth->steps_in_cycle && number % growth->steps_in_cycle == 0)
        workload_check(ftruncate(fd, 0), "ftruncate");
    (void)!write(fd, zeros, growth->bytes);
}

static void run_grow_file(int argc, char **argv)
{
    start_growth((struct growth){.step = append_to_file,
                                 .path = workload_word(argc, argv, 1),
                                 .bytes = bytes_in_step(argc, argv, 2),
                                 .steps_in_cycle =
                                     workload_number(argc, argv, 3, 0) * STEPS_PER_SECOND / 1000});
}
WORKLOAD_COMMAND(run_grow_file, "grow-file", "PATH MIB_PER_SECOND [MSEC]",
                 "append to it; empty it after each MSEC");

static int create_numbered(const struct growth *growth, long number)
{
    char path[4096];
    snprintf(path, sizeof(path), "%s/session-%ld", growth->path, number);
    return open(path, O_WRONLY | O_CREAT, 0644);
}

static void create_and_close(const struct growth *growth, long number)
{
    close(create_numbered(growth, number));
}

static void create_and_keep(const struct growth *growth, long number)
{
    create_numbered(growth, number);
}

static void run_grow_files(int argc, char **argv)
{
    start_growth((struct growth){.step = argc > 2 ? create_and_keep : create_and_close,
                                 .path = workload_word(argc, argv, 1)});
}
WORKLOAD_COMMAND(run_grow_files, "grow-files", "DIRECTORY [open]",
                 "create 20 empty files a second, and perhaps keep them open");
