/* Servers that go wrong slowly: leaked descriptors and sockets, lost segments, refused forks. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

static void *leak_forever(void *unused)
{
    for (;;) {
        open("/", O_RDONLY);
        usleep(50000);
    }
    return unused;
}

static void run_leak(int argc, char **argv)
{
    for (long left = workload_number(argc, argv, 1, WORKLOAD_REQUIRED); left > 0; left--)
        workload_check(open("/", O_RDONLY), "open");
    workload_thread(leak_forever, NULL);
}
WORKLOAD_COMMAND(run_leak, "leak", "N", "open N descriptors, and 20 more each second");

struct pair {
    int client, server;
};

static struct pair connect_pair(int listener)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof(address);
    workload_check(getsockname(listener, (void *)&address, &size), "getsockname");
    int client = (int)workload_check(socket(AF_INET, SOCK_STREAM, 0), "socket");
    workload_check(connect(client, (void *)&address, size), "connect");
    return (struct pair){client, (int)workload_check(accept(listener, NULL, NULL), "accept")};
}

static int open_listener(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = (int)workload_check(socket(AF_INET, SOCK_STREAM, 0), "socket");
    workload_check(bind(listener, (void *)&address, sizeof(address)), "bind");
    workload_check(listen(listener, 16), "listen");
    return listener;
}

static void run_close_wait(int argc, char **argv)
{
    int listener = open_listener();
    for (long left = workload_number(argc, argv, 1, WORKLOAD_REQUIRED); left > 0; left--)
        close(connect_pair(listener).client);
}
WORKLOAD_COMMAND(run_close_wait, "close-wait", "N", "never close N connections that have ended");

static void run_time_wait(int argc, char **argv)
{
    int listener = open_listener();
    for (long left = workload_number(argc, argv, 1, WORKLOAD_REQUIRED); left > 0; left--) {
        struct pair pair = connect_pair(listener);
        close(pair.client);
        close(pair.server);
    }
}
WORKLOAD_COMMAND(run_time_wait, "time-wait", "N", "open and close N connections");

static void *lose_forever(void *unused)
{
    int listener = open_listener();
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    for (int count = 0; count < 400; count++) {
        struct pair pair = connect_pair(listener);
        workload_check(setsockopt(pair.server, SOL_SOCKET, SO_ATTACH_FILTER,
                                  &(struct sock_fprog){1, &drop}, sizeof(struct sock_fprog)),
                       "setsockopt");
        workload_check(write(pair.client, "x", 1), "write");
        usleep(50000);
    }
    return unused;
}

static void *fork_until_refused(void *unused)
{
    for (;;) {
        if (fork() == 0)
            workload_idle();
        usleep(20000);
    }
    return unused;
}

static void run_lossy(int argc, char **argv)
{
    (void)argc, (void)argv;
    workload_thread(lose_forever, NULL);
}
WORKLOAD_COMMAND(run_lossy, "lossy", "", "for 20 s, send segments that are all dropped");

static void run_overfork(int argc, char **argv)
{
    (void)argc, (void)argv;
    workload_thread(fork_until_refused, NULL);
}
WORKLOAD_COMMAND(run_overfork, "overfork", "", "fork 50 times a second; needs a PID limit");

static void *knock_forever(void *unused)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof(address);
    workload_check(getsockname(open_listener(), (void *)&address, &size), "getsockname");
    for (;;) {
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        (void)!connect(fd, (void *)&address, size);
        usleep(2000);
        close(fd);
    }
    return unused;
}

static void run_swamp(int argc, char **argv)
{
    (void)argc, (void)argv;
    workload_thread(knock_forever, NULL);
}
WORKLOAD_COMMAND(run_swamp, "swamp", "", "keep connecting to a listener that never accepts");

static void *reread_forever(void *path)
{
    static char block[1 << 16];
    int fd = (int)workload_check(open(path, O_RDONLY), "open");
    off_t blocks = workload_check(lseek(fd, 0, SEEK_END), "lseek") / (off_t)sizeof(block);
    /*
     * The kernel counts the wait for a page as a memory stall only if that page had been active,
     * which no page of a file that is read in order ever is.
     */
    for (;;)
        (void)!pread(fd, block, sizeof(block), random() % MAX(blocks, 1) * (off_t)sizeof(block));
    return path;
}

static void run_reread(int argc, char **argv)
{
    workload_thread(reread_forever, (void *)workload_word(argc, argv, 1));
}
WORKLOAD_COMMAND(run_reread, "reread", "PATH",
                 "keep reading parts of a file at random, in a new thread");
