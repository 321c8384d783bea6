#include "collect/proc/wait_objects.h"

#include <limits.h>
#include <linux/futex.h>
#include <linux/major.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "kernel/mountinfo.h"
#include "kernel/syscall_names.h"

/* The words of glibc's pthread_mutex_t, and the bits of its kind. */
enum {
    MUTEX_LOCK,
    MUTEX_COUNT,
    MUTEX_OWNER,
    MUTEX_USERS,
    MUTEX_KIND,
    MUTEX_WORDS,

    MUTEX_CONTENDED = 2,
    MUTEX_USERS_MAX = 10000,
    KIND_ROBUST = 16,
    KIND_SHARED = 128,
    KIND_PLAIN_BITS = 3 | KIND_SHARED | 256 | 512, /* its type, and two bits for lock elision */
    TID_MAX = 4194304,
};

#define READS "read readv pread64 preadv preadv2"
#define WRITES "write writev pwrite64 pwritev pwritev2 sendfile vmsplice"
#define FOR_EVENTS                                                                                 \
    "epoll_wait epoll_pwait epoll_pwait2 poll ppoll select pselect6 io_uring_enter msgrcv "        \
    "mq_timedreceive"
#define OTHERS_ON_DESCRIPTOR                                                                       \
    "recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg connect fsync fdatasync syncfs "            \
    "sync_file_range fallocate ftruncate fstat fstatfs getdents64 flock fcntl"
#define ON_PATH                                                                                    \
    "open creat stat lstat access statfs mkdir rmdir unlink rename readlink chdir chmod chown "    \
    "truncate execve getxattr lgetxattr"
#define ON_PATH_AT                                                                                 \
    "openat openat2 newfstatat statx faccessat faccessat2 mkdirat unlinkat renameat renameat2 "    \
    "readlinkat fchmodat fchownat utimensat"

struct reading {
    const struct target *target;
    struct wait_objects *waits;
    /* These are the worker's, for the process that it read last. */
    const struct process *opened;
    int pid_fd;
    bool is_foreign;
    struct mount_table mounts;
};

static bool is_one_of(const char *call, const char *names)
{
    return text_list_has(names, " ", call);
}

const char *wait_parse_call(const char *text, uint64_t arguments[static CALL_ARGUMENTS])
{
    uint64_t number;
    if (scan_u64(&text, &number) < 0)
        return NULL;
    for (int i = 0; i < CALL_ARGUMENTS; i++) {
        char *end;
        arguments[i] = strtoull(text, &end, 16);
        text = end;
    }
    return syscall_name(number);
}

static enum wait_kind wait_kind_of_call(const char *call)
{
    static const char *const calls[WAIT_KIND_COUNT] = {
        [WAIT_SLEEP] = "nanosleep clock_nanosleep pause rt_sigsuspend rt_sigtimedwait",
        [WAIT_FUTEX] = "futex",
        [WAIT_CHILD] = "wait4 waitid",
        [WAIT_ACCEPT] = "accept accept4",
    };
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
        if (calls[kind] && is_one_of(call, calls[kind]))
            return kind;
    return is_one_of(call, FOR_EVENTS) ? WAIT_EVENTS : WAIT_OTHER;
}

/* Condition variables, semaphores and joins use FUTEX_WAIT_BITSET, or other values. */
static bool may_be_mutex(const uint64_t *arguments)
{
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)arguments[2];
    return operation == FUTEX_LOCK_PI ||
           (operation == FUTEX_WAIT && (expected == MUTEX_CONTENDED || expected & FUTEX_WAITERS));
}

/*
 * musl waits on a word that has EBUSY or the owner, and counts the waiters in the next. Its
 * semaphores and read-write locks have 0 or -1 there.
 */
static bool is_musl_mutex(const uint64_t *arguments, const uint32_t words[static 2])
{
    uint32_t expected = (uint32_t)arguments[2], holder = expected & FUTEX_TID_MASK;
    return ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && expected & FUTEX_WAITERS &&
           words[0] == expected && holder > 0 && holder <= TID_MAX && words[1] > 0 &&
           words[1] <= MUTEX_USERS_MAX;
}

void wait_judge_futex(const uint64_t *arguments, const uint32_t words[static 5],
                      struct wait_object *wait)
{
    if (is_musl_mutex(arguments, words))
        wait->kind = WAIT_MUTEX;
    uint32_t owner = words[MUTEX_OWNER], kind = words[MUTEX_KIND];
    bool has_tid_in_lock = ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_LOCK_PI ||
                           (kind & KIND_ROBUST && kind <= UINT8_MAX);
    bool is_held = has_tid_in_lock
                       ? (words[MUTEX_LOCK] & FUTEX_TID_MASK) == owner
                       : words[MUTEX_LOCK] == MUTEX_CONTENDED && !(kind & ~KIND_PLAIN_BITS);
    if (!may_be_mutex(arguments) || !is_held || owner == 0 || owner > TID_MAX ||
        words[MUTEX_USERS] == 0 || words[MUTEX_USERS] > MUTEX_USERS_MAX)
        return;
    wait->kind = WAIT_MUTEX;
    wait->owner = (pid_t)owner;
    wait->is_shared = kind & KIND_SHARED;
}

static ssize_t read_memory(int thread_fd, uint64_t address, void *bytes, size_t size)
{
    AUTO_CLOSE int fd = file_open(thread_fd, "mem", O_RDONLY);
    return fd < 0 ? fd : pread(fd, bytes, size, (off_t)address);
}

static bool is_terminal(const struct statx *file)
{
    unsigned major = file->stx_rdev_major;
    return S_ISCHR(file->stx_mode) &&
           (major == TTY_MAJOR || (major == TTYAUX_MAJOR && file->stx_rdev_minor < 2) ||
            major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT);
}

/* `direction` is POLLIN, POLLOUT or 0. */
static void judge_descriptor(int thread_fd, int fd, int direction, struct wait_object *wait)
{
    struct short_text link = short_text_of("fd/%d", fd);
    AUTO_BUFFER struct buffer name = {0};
    struct statx file;
    /* DONT_SYNC answers from the kernel's cache, without asking a FUSE or NFS server. */
    if (file_read_link(thread_fd, link.text, &name) < 0 ||
        statx(thread_fd, link.text, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) < 0)
        return;
    wait->fd = fd;
    wait->path = buffer_take(&name);
    wait->device = makedev(file.stx_dev_major, file.stx_dev_minor);
    wait->inode = file.stx_ino;
    if (S_ISSOCK(file.stx_mode))
        wait->kind = WAIT_SOCKET;
    else if (S_ISFIFO(file.stx_mode) && direction)
        wait->kind = direction == POLLIN ? WAIT_PIPE_READ : WAIT_PIPE_WRITE;
    else if (is_terminal(&file) && direction)
        wait->kind = direction == POLLIN ? WAIT_TERMINAL_READ : WAIT_TERMINAL_WRITE;
    else if (S_ISREG(file.stx_mode) || S_ISDIR(file.stx_mode) || S_ISBLK(file.stx_mode))
        wait->kind = WAIT_FILE;
}

static void judge_path(int thread_fd, int directory, const uint64_t *arguments,
                       struct wait_object *wait)
{
    char path[PATH_MAX] = "", wchan[WCHAN_SIZE] = "";
    AUTO_BUFFER struct buffer whole = {0};
    if (read_memory(thread_fd, arguments[0], path, sizeof(path) - 1) <= 0)
        return;
    if (*path != '/')
        file_read_link(thread_fd,
                       directory == AT_FDCWD ? "cwd" : short_text_of("fd/%d", directory).text,
                       &whole);
    buffer_join(&whole, !*path || text_equal(whole.data, "/") ? "" : "/", path);
    wait->path = buffer_take(&whole);
    wait->kind = WAIT_FILE;
    thread_read_wchan(thread_fd, 'S', wchan);
    if (is_one_of(wchan, "wait_for_partner fifo_open") && is_one_of(wait->call, "open openat"))
        wait->kind = (arguments[1] & O_ACCMODE) == O_RDONLY ? WAIT_FIFO_WRITER : WAIT_FIFO_READER;
}

static void find_mount(struct reading *reading, int thread_fd, struct wait_object *wait)
{
    if (reading->mounts.count == 0)
        mount_table_read(thread_fd, "mountinfo", &reading->mounts);
    const struct mount *best = NULL;
    VEC_FOREACH (mount, &reading->mounts)
        if (*wait->path == '/' && path_is_within(wait->path, mount->point) &&
            (!best || strlen(mount->point) >= strlen(best->point)))
            best = mount;
    if (!best)
        return;
    wait->mount_point = xstrdup(best->point);
    wait->mount_type = xstrdup(best->type);
    wait->mount_device = best->device;
}

static void judge_call(int thread_fd, const uint64_t *arguments, struct wait_object *wait)
{
    const char *call = wait->call;
    int fd = (int)arguments[0];
    if (wait->kind == WAIT_FUTEX) {
        uint32_t words[MUTEX_WORDS];
        if (read_memory(thread_fd, arguments[0], words, sizeof(words)) == sizeof(words))
            wait_judge_futex(arguments, words, wait);
    } else if (is_one_of(call, "select pselect6")
                   ? fd == 0
                   : is_one_of(call, "poll ppoll") && !arguments[1]) {
        wait->kind = WAIT_SLEEP;
    } else if (is_one_of(call, "poll ppoll")) {
        /* This is how a read or a write with a timeout waits. */
        struct pollfd only;
        if (arguments[1] == 1 &&
            read_memory(thread_fd, arguments[0], &only, sizeof(only)) == sizeof(only))
            judge_descriptor(thread_fd, only.fd,
                             only.events & POLLIN ? POLLIN : only.events & POLLOUT, wait);
    } else if (is_one_of(call, READS)) {
        judge_descriptor(thread_fd, fd, POLLIN, wait);
    } else if (is_one_of(call, WRITES)) {
        judge_descriptor(thread_fd, fd, POLLOUT, wait);
    } else if (is_one_of(call, OTHERS_ON_DESCRIPTOR)) {
        judge_descriptor(thread_fd, fd, 0, wait);
        if (wait->path && (text_equal(call, "flock") ||
                           (text_equal(call, "fcntl") &&
                            ((int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW))))
            wait->kind = WAIT_FILE_LOCK;
    } else if (is_one_of(call, ON_PATH)) {
        judge_path(thread_fd, AT_FDCWD, arguments, wait);
    } else if (is_one_of(call, ON_PATH_AT)) {
        judge_path(thread_fd, fd, arguments + 1, wait);
    }
}

static int open_thread(struct reading *reading, const struct wait_object *wait)
{
    if (reading->opened != wait->process) {
        close_fd(&reading->pid_fd);
        mount_table_free(&reading->mounts);
        reading->opened = wait->process;
        reading->pid_fd = process_reopen(reading->target->host->proc_fd, wait->process);
        AUTO_BUFFER struct buffer auxv = {0};
        reading->is_foreign =
            file_read(reading->pid_fd, short_text_of("task/%d/auxv", wait->process->live_tid).text,
                      SMALL_FILE_MAX, &auxv) == 0 &&
            syscall_abi_is_foreign(auxv.data, auxv.length);
    }
    return reading->pid_fd < 0
               ? reading->pid_fd
               : file_open(reading->pid_fd, short_text_of("task/%d", wait->host_tid).text,
                           O_PATH | O_DIRECTORY);
}

/* A stopped thread still shows the call that it was in. */
static bool judge_stop(int thread_fd, struct wait_object *wait)
{
    AUTO_BUFFER struct buffer status = {0};
    if (!strchr("Tt", wait->process->stat.state) ||
        file_read_record(thread_fd, "status", &status) < 0)
        return false;
    wait->kind = WAIT_STOPPED;
    wait->tracer = (pid_t)figure_find(status.data, "TracerPid").value;
    return true;
}

static int read_thread(void *context, size_t job, struct buffer *reply)
{
    struct reading *reading = context;
    struct wait_object wait = reading->waits->items[job];
    AUTO_CLOSE int thread_fd = open_thread(reading, &wait);
    AUTO_BUFFER struct buffer text = {0};
    int result = thread_fd < 0 ? thread_fd : file_read_record(thread_fd, "syscall", &text);
    if (result < 0)
        return result;
    uint64_t arguments[CALL_ARGUMENTS];
    const char *call = wait_parse_call(buffer_text(&text), arguments);
    if (!judge_stop(thread_fd, &wait) && call) {
        if (reading->is_foreign)
            return -ENOEXEC;
        snprintf(wait.call, sizeof(wait.call), "%s", call);
        wait.kind = wait_kind_of_call(call);
        if (wait.kind == WAIT_FUTEX)
            wait.address = arguments[0];
        if (wait.kind != WAIT_FUTEX || may_be_mutex(arguments))
            judge_call(thread_fd, arguments, &wait);
        if (wait.kind == WAIT_FILE)
            find_mount(reading, thread_fd, &wait);
    }
    REPLY_ADD(reply, &wait);
    char *texts[] = {wait.path, wait.mount_point, wait.mount_type};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        reply_add_text(reply, texts[i]);
        free(texts[i]);
    }
    return 0;
}

static void note_unread(struct wait_objects *waits, pid_t host_tid, int reason)
{
    if (reason < 0 && !errno_is_gone(reason) && !waits->unread_reason) {
        waits->unread_host_tid = host_tid;
        waits->unread_reason = reason;
    }
}

static void store_thread(void *context, size_t job, int result, const struct buffer *reply)
{
    struct wait_objects *waits = ((struct reading *)context)->waits;
    struct wait_object *wait = &waits->items[job];
    struct reply_reader reader = {.reply = reply};
    note_unread(waits, wait->host_tid, result);
    if (result < 0 || !REPLY_TAKE(&reader, wait))
        return;
    wait->path = copy_of(reply_take_text(&reader));
    wait->mount_point = copy_of(reply_take_text(&reader));
    wait->mount_type = copy_of(reply_take_text(&reader));
}

void wait_objects_collect(const struct target *target, const struct process_list *processes,
                          size_t limit, struct wait_objects *waits)
{
    VEC_FOREACH (process, processes) {
        if (process_is_zombie(process))
            continue;
        AUTO_CLOSE int pid_fd = process_reopen(target->host->proc_fd, process);
        AUTO(pid_list_free) struct pid_list tids = {0};
        note_unread(waits, process->host_pid,
                    pid_fd < 0 ? pid_fd : proc_list_threads(pid_fd, &tids));
        VEC_FOREACH (tid, &tids) {
            if (waits->count < limit)
                VEC_PUSH(waits, {.process = process, .host_tid = *tid, .fd = -1});
            else
                note_unread(waits, *tid, -E2BIG);
        }
    }
    struct reading reading = {target, waits, .pid_fd = -1};
    if (waits->count > 0)
        note_unread(waits, waits->items[0].host_tid,
                    worker_run_batch(&(struct worker_batch){
                        .job_count = waits->count,
                        .timeout_usec = target->host->timeout_usec,
                        .context = &reading,
                        .run = read_thread,
                        .collect = store_thread,
                    }));
}

void wait_objects_free(struct wait_objects *waits)
{
    VEC_FOREACH (wait, waits) {
        free(wait->path);
        free(wait->mount_point);
        free(wait->mount_type);
    }
    VEC_FREE(waits);
}
