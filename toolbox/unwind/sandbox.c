#include "unwind/sandbox.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>

#include "base/clock.h"
#include "base/file_limit.h"
#include "base/passing.h"
#include "base/worker.h"

enum {
    LOOK_MSEC = 20
};

/* The ends of the two socket pairs that the workers keep. */
struct ends {
    struct sandbox *sandbox;
    int requests, reader_files, opener_files;
};

/* How long the caller waits for the reader. The reader itself has none, and blocks. */
struct patience {
    clockid_t clock;
    uint64_t timeout_usec;
    uint64_t started_usec, cpu_usec, progress_usec;
};

static uint64_t cpu_usec_of(clockid_t clock)
{
    struct timespec used = {0};
    clock_gettime(clock, &used);
    return (uint64_t)used.tv_sec * USEC_PER_SEC + (uint64_t)used.tv_nsec / NSEC_PER_USEC;
}

/* Its CPU clock tells a long parse on a busy host from a read that blocks. */
static int await_reader(int fd, short events, struct patience *patience)
{
    /* Plain poll(): after Ctrl-C a profile still names its last samples. */
    poll(&(struct pollfd){.fd = fd, .events = events}, 1, LOOK_MSEC);
    uint64_t now = monotonic_usec(), cpu_usec = cpu_usec_of(patience->clock);
    if (cpu_usec > patience->cpu_usec) {
        patience->cpu_usec = cpu_usec;
        patience->progress_usec = now;
    }
    bool is_stuck = now - patience->progress_usec > patience->timeout_usec ||
                    (now - patience->started_usec) / SANDBOX_TIMEOUTS_MAX > patience->timeout_usec;
    return is_stuck ? -ETIME : 0;
}

static int transfer(int fd, short direction, void *bytes, size_t length, struct patience *patience)
{
    int flags = MSG_NOSIGNAL | (patience ? MSG_DONTWAIT : 0), result = 0;
    for (char *at = bytes, *end = at + length; at < end && result == 0;) {
        ssize_t moved = direction == POLLOUT ? send(fd, at, (size_t)(end - at), flags)
                                             : recv(fd, at, (size_t)(end - at), flags);
        if (moved > 0)
            at += moved;
        else if (moved < 0 && errno == EAGAIN && patience)
            result = await_reader(fd, direction, patience);
        else if (moved == 0 || errno != EINTR)
            result = -EPIPE;
    }
    return result;
}

static int send_message(int fd, const struct buffer *message, struct patience *patience)
{
    uint64_t length = message->length;
    return transfer(fd, POLLOUT, &length, sizeof(length), patience)
               ?: transfer(fd, POLLOUT, (void *)buffer_text(message), length, patience);
}

static int receive_message(int fd, struct buffer *message, struct patience *patience)
{
    uint64_t length = 0;
    buffer_set_length(message, 0);
    int result = transfer(fd, POLLIN, &length, sizeof(length), patience);
    if (result == 0 && length > SANDBOX_MESSAGE_MAX_BYTES)
        return -EFBIG;
    result = result ?: transfer(fd, POLLIN, buffer_reserve(message, length), length, patience);
    if (result == 0)
        buffer_set_length(message, length);
    return result;
}

static void run_opener(void *context)
{
    const struct ends *ends = context;
    const struct sandbox *sandbox = ends->sandbox;
    struct file_request request;
    while (recv(ends->opener_files, &request, sizeof(request), 0) == sizeof(request)) {
        AUTO_CLOSE int fd = sandbox->root_fd
                                ? root_file_open(sandbox->host, *sandbox->root_fd, &request)
                                : process_file_open(sandbox->host, sandbox->image, &request);
        descriptor_send(ends->opener_files, fd);
    }
}

static int ask_opener(void *context, const struct file_request *request)
{
    const struct ends *ends = context;
    return send(ends->reader_files, request, sizeof(*request), MSG_NOSIGNAL) < 0
               ? -EPIPE
               : descriptor_receive(ends->reader_files);
}

static void run_reader(void *context)
{
    struct ends *ends = context;
    munmap(ends->sandbox->image, sizeof(*ends->sandbox->image));
    file_limit_raise();
    int result = sandbox_confine();
    transfer(ends->requests, POLLOUT, &result, sizeof(result), NULL);
    const struct file_source files = {ask_opener, ends};
    AUTO_BUFFER struct buffer request = {0};
    AUTO_BUFFER struct buffer reply = {0};
    while (result == 0 && receive_message(ends->requests, &request, NULL) == 0) {
        buffer_set_length(&reply, 0);
        ends->sandbox->answer(&files, &request, &reply);
        result = send_message(ends->requests, &reply, NULL);
    }
}

static struct patience patience_for(const struct sandbox *sandbox)
{
    struct patience patience = {.timeout_usec = sandbox->host->timeout_usec,
                                .progress_usec = monotonic_usec()};
    clock_getcpuclockid(sandbox->reader, &patience.clock);
    patience.started_usec = patience.progress_usec;
    patience.cpu_usec = cpu_usec_of(patience.clock);
    return patience;
}

static int start_workers(struct sandbox *sandbox)
{
    void *shared = mmap(NULL, sizeof(*sandbox->image), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return negative_errno();
    sandbox->image = shared;
    int requests[2] = {-1, -1}, files[2] = {-1, -1}, result = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, requests) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, files) < 0)
        result = negative_errno();
    sandbox->fd = requests[0];
    struct ends ends = {sandbox, requests[1], files[0], files[1]};
    const struct host *host = sandbox->host;
    sandbox->opener =
        result
            ?: worker_start_lasting(run_opener, &ends,
                                    (int[]){ends.opener_files, host->proc_fd, host->root_fd,
                                            sandbox->root_fd ? *sandbox->root_fd : -1, -1});
    sandbox->reader = sandbox->opener < 0
                          ? sandbox->opener
                          : worker_start_lasting(run_reader, &ends,
                                                 (int[]){ends.requests, ends.reader_files, -1});
    close_fd(&ends.requests);
    close_fd(&ends.reader_files);
    close_fd(&ends.opener_files);
    if (sandbox->reader < 0)
        return sandbox->reader;
    struct patience patience = patience_for(sandbox);
    return transfer(sandbox->fd, POLLIN, &result, sizeof(result), &patience) ?: result;
}

int sandbox_ask(struct sandbox *sandbox, const struct image_id *image, const struct buffer *request,
                struct buffer *reply)
{
    int result = sandbox->reader ? 0 : start_workers(sandbox);
    if (result == 0) {
        *sandbox->image = *image;
        struct patience patience = patience_for(sandbox);
        result = send_message(sandbox->fd, request, &patience)
                     ?: receive_message(sandbox->fd, reply, &patience);
    }
    sandbox->answered_count++;
    if (result < 0)
        sandbox_stop(sandbox);
    return result;
}

void sandbox_stop(struct sandbox *sandbox)
{
    if (!sandbox->image)
        return;
    close_fd(&sandbox->fd);
    if (sandbox->opener > 0)
        worker_stop_lasting(sandbox->opener);
    if (sandbox->reader > 0)
        worker_stop_lasting(sandbox->reader);
    munmap(sandbox->image, sizeof(*sandbox->image));
    *sandbox = (struct sandbox){
        .host = sandbox->host, .answer = sandbox->answer, .root_fd = sandbox->root_fd};
}
