/* A server with a pool of threads. `serve` keeps it under load, and the other modes break it. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMED __attribute__((noinline))

static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER, till = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_news = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_hold_one;
static struct sockaddr_in address = {.sin_family = AF_INET};
static int listener;

static pthread_t start(int count, void *(*run)(void *), void *argument)
{
    pthread_t thread = 0;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    while (count-- > 0)
        if (pthread_create(&thread, &small, run, argument) != 0)
            abort();
    return thread;
}

static void open_listener(void)
{
    address.sin_port = htons(8080);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, 64) < 0)
        abort();
}

static int dial(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        abort();
    return fd;
}

/* The idle workers queue for `till`, which the one in accept() holds. */
static NAMED void *worker(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&till);
        int fd = accept(listener, NULL, NULL);
        pthread_mutex_unlock(&till);
        for (char byte; read(fd, &byte, 1) == 1 && write(fd, &byte, 1) == 1;) {
            pthread_mutex_lock(&stock);
            usleep(2000);
            pthread_mutex_unlock(&stock);
        }
        close(fd);
    }
    return unused;
}

static NAMED void *client(void *unused)
{
    int fd = dial();
    for (char byte = 0; write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1;)
        usleep(5000);
    return unused;
}

static NAMED void *subscriber(void *unused)
{
    static pthread_mutex_t news = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&news);
    for (;;)
        pthread_cond_wait(&has_news, &news);
    return unused;
}

static NAMED void *sell(void *unused)
{
    pthread_mutex_lock(&stock);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&till);
    return unused;
}

static NAMED void *refund(void *unused)
{
    pthread_mutex_lock(&till);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&stock);
    return unused;
}

static NAMED void *count_stock(void *unused)
{
    pthread_mutex_lock(&stock);
    return unused;
}

static NAMED void *fetch_prices(void *unused)
{
    pthread_mutex_lock(&stock);
    start(6, count_stock, NULL);
    return read(dial(), &(char){0}, 1) == 1 ? unused : NULL;
}

static NAMED void *save_journal(void *path)
{
    static char block[1 << 20] __attribute__((aligned(4096)));
    int fd = open(path, O_WRONLY | O_CREAT | O_DIRECT, 0600);
    while (pwrite(fd, block, sizeof(block), 0) > 0)
        fsync(fd);
    abort();
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    pthread_barrier_init(&both_hold_one, NULL, 2);
    if (strcmp(mode, "serve") == 0) {
        open_listener();
        start(8, worker, NULL);
        start(4, client, NULL);
        start(2, subscriber, NULL);
    } else if (strcmp(mode, "cycle") == 0) {
        start(argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0, subscriber, NULL);
        start(1, sell, NULL);
        start(1, refund, NULL);
    } else if (strcmp(mode, "idle") == 0) {
        start(4, subscriber, NULL);
    } else if (strcmp(mode, "abandon") == 0) {
        pthread_join(start(1, count_stock, NULL), NULL);
        start(2, count_stock, NULL);
    } else if (strcmp(mode, "queue") == 0) {
        open_listener();
        start(1, fetch_prices, NULL);
    } else if (strcmp(mode, "journal") == 0) {
        start(1, save_journal, argv[2]);
    } else if (strcmp(mode, "traced") == 0 && fork() == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        raise(SIGTRAP);
    }
    puts("ready");
    fflush(stdout);
    sleep(900);
}
