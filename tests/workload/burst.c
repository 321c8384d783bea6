/* CPU in bursts, which a quota throttles although the average is low. */
#include <time.h>
#include <unistd.h>

#include "workload.h"

static long busy_msec, idle_msec;

static long used_msec(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static void *burst_forever(void *unused)
{
    for (;;) {
        for (long end = used_msec() + busy_msec; used_msec() < end;)
            continue;
        usleep((useconds_t)idle_msec * 1000);
    }
    return unused;
}

static void run_burst(int argc, char **argv)
{
    busy_msec = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    idle_msec = workload_number(argc, argv, 2, WORKLOAD_REQUIRED);
    workload_thread(burst_forever, NULL);
}
WORKLOAD_COMMAND(run_burst, "burst", "BUSY_MSEC IDLE_MSEC", "burn CPU and rest, in a new thread");
