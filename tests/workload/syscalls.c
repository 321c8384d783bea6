/* Known system calls, for strace. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

static void call_on_files(void)
{
    char bytes[64];
    struct stat status;
    mkdirat(AT_FDCWD, "tour", 0750);
    int fd = open("tour/a \"b\"\033\n", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    workload_check(write(fd, "one\ttwo\0001\377 and more than thirty-two bytes\n", 42), "write");
    writev(fd, (struct iovec[]){{(char[]){"ab"}, 2}, {(char[]){"cde"}, 3}}, 2);
    lseek(fd, -7, SEEK_END);
    readv(fd, (struct iovec[]){{bytes, 4}, {bytes + 4, 60}}, 2);
    workload_check(pread(fd, bytes, 3, 4), "pread");
    fstatat(fd, "", &status, AT_EMPTY_PATH);
    fcntl(fd, F_SETFL, O_APPEND | O_NONBLOCK);
    fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 5});
    close(dup3(fd, 50, O_CLOEXEC));
    close(fd);
    close(fd);
    renameat2(AT_FDCWD, "tour/a \"b\"\033\n", AT_FDCWD, "tour/b", RENAME_NOREPLACE);
    syscall(SYS_faccessat, AT_FDCWD, "tour/absent", R_OK | X_OK);
    unlinkat(AT_FDCWD, "tour", AT_REMOVEDIR);
    unlinkat(AT_FDCWD, "tour/b", 0);
    unlinkat(AT_FDCWD, "tour", AT_REMOVEDIR);
}

static void call_on_sockets(void)
{
    struct sockaddr_in closed = {AF_INET, htons(9), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_in6 six = {AF_INET6, htons(9), 0, IN6ADDR_LOOPBACK_INIT, 0};
    struct sockaddr_un absent = {AF_UNIX, "tour/socket"};
    int error, pair[2], fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, IPPROTO_TCP);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    (void)connect(fd, (struct sockaddr *)&closed, sizeof(closed));
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    (void)bind(fd, (struct sockaddr *)&six, sizeof(six));
    close(fd);
    socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
    (void)connect(pair[0], (struct sockaddr *)&absent, sizeof(absent));
    sendmsg(pair[0],
            &(struct msghdr){.msg_iov = &(struct iovec){(char[]){"ping"}, 4}, .msg_iovlen = 1},
            MSG_NOSIGNAL);
    recv(pair[1], absent.sun_path, 2, MSG_DONTWAIT | MSG_TRUNC);
    shutdown(pair[0], SHUT_WR);
}

static void run_tour(int argc, char **argv)
{
    (void)argc, (void)argv;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGUSR2);
    getsid(0);
    call_on_files();
    call_on_sockets();
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(0x7fffffff, SIGCONT);
    (void)mmap(NULL, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    nanosleep(&(struct timespec){0, 20000000}, NULL);
    getsid(0);
}
WORKLOAD_COMMAND(run_tour, "syscall-tour", "", "make varied calls, between two of getsid()");

static void run_loop(int argc, char **argv)
{
    long count = workload_number(argc, argv, 1, WORKLOAD_REQUIRED);
    long rate = workload_number(argc, argv, 2, 0);
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < count; i++) {
        if (rate && i % 1000 == 0) {
            long nsec = start.tv_nsec + i * 1000000000 / rate;
            struct timespec due = {start.tv_sec + nsec / 1000000000, nsec % 1000000000};
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        }
        syscall(SYS_getppid);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    long nsec = (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
    dprintf(STDOUT_FILENO, "nsec-per-call %ld\n", nsec / (count ?: 1));
}
WORKLOAD_COMMAND(run_loop, "syscall-loop", "N [PER_SECOND]", "call getppid() N times, and time it");

static void ignore_signal(int number)
{
    (void)number;
}

static void run_confine(int argc, char **argv)
{
    (void)argc, (void)argv;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(steps) / sizeof(*steps), steps};
    signal(SIGSYS, ignore_signal);
    workload_check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
    workload_check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "seccomp");
}
WORKLOAD_COMMAND(run_confine, "confine", "", "have seccomp deny getppid() and trap getsid()");

static void run_getsid(int argc, char **argv)
{
    (void)argc, (void)argv;
    getsid(0);
}
WORKLOAD_COMMAND(run_getsid, "getsid", "", "call getsid() once");

static void *open_fifo(void *path)
{
    close(open(path, O_RDONLY));
    return NULL;
}

static void run_fifo(int argc, char **argv)
{
    workload_check(mkfifo(workload_word(argc, argv, 1), 0600), "mkfifo");
    workload_thread(open_fifo, argv[1]);
}
WORKLOAD_COMMAND(run_fifo, "open-fifo", "PATH", "make a FIFO, and have a thread wait to open it");

#if defined(__x86_64__)
/* As 64-bit calls, 20 is writev() and 39 is getpid(). */
static void run_foreign(int argc, char **argv)
{
    (void)argc, (void)argv;
    syscall(0x40000000 | 39);
    /* A kernel without 32-bit calls kills the child. */
    if (workload_fork() == 0) {
        long number = 20;
        __asm__ volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
        _exit(0);
    }
    int status;
    wait(&status);
    dprintf(STDOUT_FILENO, "int-0x80 %s\n", status ? "absent" : "works");
}
WORKLOAD_COMMAND(run_foreign, "foreign-calls", "", "call getpid() as x32 does, and by int 0x80");
#endif
