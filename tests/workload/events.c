/* Known numbers of the events that tracers count. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static void run_execs(int argc, char **argv)
{
    const char *path = workload_word(argc, argv, 2);
    for (long i = 0; i < workload_number(argc, argv, 1, WORKLOAD_REQUIRED); i++) {
        char number[24];
        snprintf(number, sizeof(number), "%ld", i);
        if (workload_fork() == 0) {
            execl(path, "child", "exit", "0", "+", "comm", number, argv[3], NULL);
            _exit(1);
        }
        wait(NULL);
    }
}
WORKLOAD_COMMAND(run_execs, "execs", "N PATH [WORD]", "run `PATH exit 0 + comm I WORD` N times");

static void run_opens(int argc, char **argv)
{
    const char *path = workload_word(argc, argv, 2);
    struct open_how how = {.flags = O_RDONLY};
    for (long left = workload_number(argc, argv, 1, WORKLOAD_REQUIRED); left > 0; left--)
        close(left % 2 ? open(path, O_RDONLY)
                       : syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how)));
}
WORKLOAD_COMMAND(run_opens, "opens", "N PATH", "try to open it N times, by openat and openat2");

static void run_enter(int argc, char **argv)
{
    char *path = strdupa(workload_word(argc, argv, 1));
    workload_check(chdir("/"), "chdir");
    for (char *name; (name = strsep(&path, "/"));)
        if (*name && (mkdir(name, 0755) == 0 || errno == EEXIST))
            workload_check(chdir(name), "chdir");
}
WORKLOAD_COMMAND(run_enter, "enter", "PATH", "make this directory, and change to it");

static struct sockaddr_in loopback_port(int argc, char **argv)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_port = htons(workload_number(argc, argv, 1, WORKLOAD_REQUIRED)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
}

static int dial(const struct sockaddr_in *address)
{
    int fd = workload_check(socket(AF_INET, SOCK_STREAM, 0), "socket");
    workload_check(connect(fd, (const struct sockaddr *)address, sizeof(*address)), "connect");
    return fd;
}

static int listener_protocol;

static void run_multipath(int argc, char **argv)
{
    (void)argc, (void)argv;
    listener_protocol = IPPROTO_MPTCP;
}
WORKLOAD_COMMAND(run_multipath, "mptcp", "", "make a later tcp-sink listen with MPTCP, as Go does");

static int listen_at(const struct sockaddr_in *address)
{
    int fd = workload_check(socket(AF_INET, SOCK_STREAM, listener_protocol), "socket");
    workload_check(bind(fd, (const struct sockaddr *)address, sizeof(*address)), "bind");
    workload_check(listen(fd, SOMAXCONN), "listen");
    return fd;
}

static void read_to_end(int fd)
{
    char bytes[4096];
    while (read(fd, bytes, sizeof(bytes)) > 0)
        continue;
}

static _Noreturn void *answer_forever(void *listener)
{
    for (;;) {
        int fd = workload_check(accept((int)(long)listener, NULL, NULL), "accept");
        read_to_end(fd);
        workload_check(write(fd, "bye", 3), "write");
        close(fd);
    }
}

static void run_sink(int argc, char **argv)
{
    struct sockaddr_in address = loopback_port(argc, argv);
    workload_thread(answer_forever, (void *)(long)listen_at(&address));
}
WORKLOAD_COMMAND(run_sink, "tcp-sink", "PORT", "read each connection to its end, and send 3 bytes");

static void run_calls(int argc, char **argv)
{
    struct sockaddr_in address = loopback_port(argc, argv);
    long size = workload_number(argc, argv, 3, WORKLOAD_REQUIRED);
    char *bytes = calloc(1, size + 1);
    for (long left = workload_number(argc, argv, 2, WORKLOAD_REQUIRED); left > 0; left--) {
        int fd = dial(&address);
        workload_check(write(fd, bytes, size), "write");
        shutdown(fd, SHUT_WR);
        read_to_end(fd);
        close(fd);
    }
    free(bytes);
}
WORKLOAD_COMMAND(run_calls, "tcp-calls", "PORT N BYTES", "send BYTES to a tcp-sink, N times");

static void run_unheard(int argc, char **argv)
{
    struct sockaddr_in address = loopback_port(argc, argv);
    int listener = listen_at(&address), client = dial(&address);
    int server = workload_check(accept(listener, NULL, NULL), "accept");
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    struct sock_fprog filter = {1, &drop};
    workload_check(setsockopt(server, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)),
                   "SO_ATTACH_FILTER");
    workload_check(write(client, "x", 1), "write");
}
WORKLOAD_COMMAND(run_unheard, "tcp-unheard", "PORT", "send a byte that is dropped and sent again");

static _Noreturn void *trickle_forever(void *fd)
{
    static _Alignas(4096) char page[4096];
    for (;;) {
        workload_check(pwrite((int)(long)fd, page, sizeof(page), 0), "write");
        usleep(2000);
    }
}

static void run_trickle(int argc, char **argv)
{
    const char *path = workload_word(argc, argv, 1);
    long fd = workload_check(open(path, O_WRONLY | O_CREAT | O_DIRECT, 0644), "open");
    workload_thread(trickle_forever, (void *)fd);
}
WORKLOAD_COMMAND(run_trickle, "trickle", "PATH", "write a page with O_DIRECT every 2 ms");

static void run_halt(int argc, char **argv)
{
    (void)argc, (void)argv;
    kill(getpid(), SIGSTOP);
}
WORKLOAD_COMMAND(run_halt, "halt", "", "stop all threads, so that their counters stand still");
