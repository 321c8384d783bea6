#include "collect/proc/other_ends.h"

#include <linux/major.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "kernel/file_locks.h"

/* For all the searches together. A host can have millions of descriptors. */
#define SEARCH_USEC (700 * USEC_PER_MSEC)
#define LOCKS_MAX_BYTES (8 * MIB)

enum {
    FUSE_DEVICE_MINOR = 229
};

struct search {
    const struct host *host;
    const struct process_list *members;
    struct other_end *ends;
    uint64_t deadline_usec;
    /* These are the worker's. */
    struct buffer locks;
    struct file_lock blocker;
};

bool wait_has_other_end(const struct wait_object *wait)
{
    return wait->kind == WAIT_FILE_LOCK || wait->kind == WAIT_PIPE_WRITE || wait->tracer ||
           (wait->mount_type && text_after(wait->mount_type, "fuse"));
}

bool waits_share_other_end(const struct wait_object *a, const struct wait_object *b)
{
    if (a->kind != b->kind || a->tracer != b->tracer || a->mount_device != b->mount_device)
        return false;
    /* Processes can wait for different ranges of one file with fcntl(). */
    return a->kind == WAIT_FILE || (a->device == b->device && a->inode == b->inode &&
                                    (a->process == b->process || !text_equal(a->call, "fcntl")));
}

static bool is_other_end(const struct search *search, const struct wait_object *wait, int pid_fd,
                         const char *fd)
{
    struct short_text link = short_text_of("fd/%s", fd);
    struct statx file;
    if (statx(pid_fd, link.text, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) < 0)
        return false;
    bool is_candidate = wait->kind == WAIT_FILE
                            ? S_ISCHR(file.stx_mode) && file.stx_rdev_major == MISC_MAJOR &&
                                  file.stx_rdev_minor == FUSE_DEVICE_MINOR
                            : file.stx_ino == wait->inode &&
                                  makedev(file.stx_dev_major, file.stx_dev_minor) == wait->device;
    AUTO_BUFFER struct buffer info = {0};
    if (!is_candidate ||
        file_read(pid_fd, short_text_of("fdinfo/%s", fd).text, SMALL_FILE_MAX, &info) < 0)
        return false;
    if (wait->kind == WAIT_FILE_LOCK)
        return file_lock_is_listed(info.data, &search->blocker);
    if (wait->kind == WAIT_FILE) {
        /* Older kernels do not say which mount a descriptor of /dev/fuse serves. */
        struct figure connection = figure_find(info.data, "fuse_connection");
        return figure_is_known(connection) && connection.value == minor(wait->mount_device);
    }
    unsigned long flags = strtoul(text_find_key(info.data, "flags") ?: "1", NULL, 8);
    return (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH);
}

/* The descriptor, or -1. */
static int search_process(const struct search *search, const struct wait_object *wait, pid_t pid)
{
    AUTO_CLOSE int pid_fd = proc_open(search->host->proc_fd, pid);
    AUTO_CLOSEDIR DIR *folder = NULL;
    if (pid_fd < 0 || directory_open(pid_fd, "fd", &folder) < 0)
        return -1;
    for (struct dirent *entry;
         monotonic_usec() < search->deadline_usec && (entry = directory_next(folder));) {
        uint64_t fd;
        if (parse_u64(entry->d_name, &fd) == 0 && is_other_end(search, wait, pid_fd, entry->d_name))
            return (int)fd;
    }
    return -1;
}

static void take_if_found(const struct search *search, struct other_end *end, pid_t pid)
{
    int fd = search_process(search, end->wait, pid);
    if (fd >= 0) {
        end->host_pid = pid;
        end->fd = fd;
    }
}

static void search_everyone(const struct search *search, struct other_end *end)
{
    pid_t waiter = end->wait->process->host_pid;
    /* Of several that hold a pipe, the one that has it as its stdin is meant to read it. */
    VEC_FOREACH (member, search->members) {
        struct other_end found = *end;
        if (member->host_pid != waiter && end->fd != 0)
            take_if_found(search, &found, member->host_pid);
        if (!end->host_pid || found.fd == 0)
            *end = found;
    }
    AUTO(pid_list_free) struct pid_list pids = {0};
    if (!end->host_pid)
        proc_list_programs(search->host->proc_fd, &pids);
    /* Its runtime's process, which reads its output, started just before it did. */
    pid_list_normalize(&pids);
    size_t older = 0;
    while (older < pids.count && pids.items[older] < waiter)
        older++;
    for (size_t i = 1; i <= pids.count && !end->host_pid; i++) {
        pid_t pid = pids.items[(older + pids.count - i) % pids.count];
        if (!process_find(search->members, pid) && monotonic_usec() < search->deadline_usec)
            take_if_found(search, end, pid);
    }
    if (!end->host_pid)
        take_if_found(search, end, waiter);
}

static void find_lock_holder(struct search *search, struct other_end *end)
{
    /* A read of this file holds up every lock on the host for a moment, so it is read once. */
    if (!search->locks.data)
        file_read(search->host->proc_fd, "locks", LOCKS_MAX_BYTES, &search->locks);
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, buffer_text(&search->locks));
    if (!file_lock_find_blocker(text.data, end->wait->process->host_pid, end->wait->inode,
                                &search->blocker))
        return;
    memcpy(end->lock_type, search->blocker.type, sizeof(end->lock_type));
    pid_t taker = search->blocker.pid;
    /* Only a POSIX lock belongs to a process. The others go wherever the descriptor goes. */
    if (text_equal(end->lock_type, "POSIX"))
        end->host_pid = taker;
    else if (taker)
        take_if_found(search, end, taker);
    if (end->host_pid)
        return;
    search_everyone(search, end);
    end->has_inherited = taker && end->host_pid && end->host_pid != taker;
}

static int find_one(void *context, size_t job, struct buffer *reply)
{
    struct search *search = context;
    struct other_end end = search->ends[job];
    if (end.wait->tracer)
        end.host_pid = end.wait->tracer;
    else if (end.wait->kind == WAIT_FILE_LOCK)
        find_lock_holder(search, &end);
    else
        search_everyone(search, &end);
    AUTO_BUFFER struct buffer text = {0};
    uint64_t arguments[CALL_ARGUMENTS];
    if (file_read_record(search->host->proc_fd, short_text_of("%d/syscall", end.host_pid).text,
                         &text) == 0)
        snprintf(end.call, sizeof(end.call), "%s",
                 wait_parse_call(buffer_text(&text), arguments) ?: "");
    REPLY_ADD(reply, &end);
    return 0;
}

static void store_one(void *context, size_t job, int result, const struct buffer *reply)
{
    if (result == 0)
        REPLY_TAKE(&(struct reply_reader){.reply = reply}, &((struct search *)context)->ends[job]);
}

void other_ends_find(const struct host *host, const struct process_list *members,
                     struct other_end *ends, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ends[i].fd = -1;
    struct search search = {host, members, ends, .deadline_usec = monotonic_usec() + SEARCH_USEC};
    if (count > 0)
        worker_run_batch(&(struct worker_batch){
            .job_count = count,
            .timeout_usec = SEARCH_USEC + host->timeout_usec,
            .context = &search,
            .run = find_one,
            .collect = store_one,
        });
}
