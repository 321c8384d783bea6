#include "kernel/kernel_log.h"

#include <stdio.h>
#include <sys/syslog.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/text.h"
#include "kernel/capabilities.h"
#include "kernel/inroot.h"

#define KMSG_DEVICE makedev(1, 11)

enum {
    RECORD_MAX = 8192, /* a smaller buffer fails with EINVAL on older kernels */
    COMM_AND_PID_MAX = sizeof("traps: 123456789012345[4194304]"),
};

int kernel_log_open(const struct host *host, struct error *err)
{
    AUTO_CLOSE int path_fd = inroot_locate(host->root_fd, "/dev/kmsg", 0);
    struct stat status;
    int fd = path_fd;
    if (path_fd >= 0)
        fd =
            fstat(path_fd, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == KMSG_DEVICE
                ? file_open(AT_FDCWD, short_text_of("/proc/self/fd/%d", path_fd).text,
                            O_RDONLY | O_NONBLOCK)
                : -ENODEV;
    if (fd >= 0)
        return fd;
    fd = error_system(err, fd, "cannot read the kernel's log in /dev/kmsg");
    capabilities_explain_refusal(CAPABILITY(CAP_SYSLOG), err);
    return fd;
}

int kernel_log_next(int fd, struct kernel_line *line)
{
    for (char record[RECORD_MAX + 1];;) {
        ssize_t length = read(fd, record, RECORD_MAX);
        /* EPIPE: the ring overtook the reader, who goes on at its oldest line. */
        if (length < 0 && errno == EPIPE)
            continue;
        if (length <= 0)
            return length == 0 || errno == EAGAIN ? 0 : negative_errno();
        record[length] = '\0';
        if (kernel_line_parse(record, line))
            return 1;
    }
}

static void take_process(struct kernel_line *line, enum kernel_event event, const char *comm,
                         const char *comm_end, const char *pid)
{
    uint64_t number = 0;
    if (pid)
        scan_u64(&pid, &number);
    line->event = event;
    line->host_pid = number <= INT32_MAX ? (pid_t)number : 0;
    if (comm && comm_end >= comm)
        snprintf(line->comm, sizeof(line->comm), "%.*s", (int)(comm_end - comm), comm);
}

/* "COMM[PID]: segfault at ..." or "traps: COMM[PID] trap ...". The name may hold brackets too. */
static bool parse_fault(struct kernel_line *line)
{
    static const char *const marks[] = {"]: segfault at ", "] general protection", "] trap ",
                                        "]: unhandled "};
    const char *text = line->text, *last = NULL;
    for (const char *at = text; *at && at < text + COMM_AND_PID_MAX; at++)
        for (size_t i = 0; i < ARRAY_LENGTH(marks); i++)
            last = text_after(at, marks[i]) ? at : last;
    const char *bracket = last ? memrchr(text, '[', (size_t)(last - text)) : NULL;
    if (bracket)
        take_process(line, KERNEL_FAULT, text_after(text, "traps: ") ?: text, bracket, bracket + 1);
    return bracket != NULL;
}

static const char *behind(const char *text, const char *mark)
{
    const char *found = text ? strstr(text, mark) : NULL;
    return found ? found + strlen(mark) : NULL;
}

static void take_cgroup(struct kernel_line *line, const char *path, const char *end_mark)
{
    const char *end = path ? strstr(path, end_mark) ?: path + strlen(path) : NULL;
    line->cgroup_start = path ? (size_t)(path - line->text) : 0;
    line->cgroup_length = path ? (size_t)(end - path) : 0;
}

/*
 * A process chooses its name, which starts some lines. Faults are told apart first, and each other
 * opening is longer than the 15 bytes of a name, so that none can be imitated.
 */
static void classify(struct kernel_line *line)
{
    const char *text = line->text, *rest;
    if (parse_fault(line))
        return;
    if ((rest = strstr(text, " invoked oom-killer: ")) &&
        rest - text < (ptrdiff_t)sizeof(line->comm)) {
        line->event = KERNEL_OOM_BEGIN;
    } else if (text_after(text, "memory: usage ")) {
        line->event = KERNEL_OOM_USAGE;
    } else if (text_after(text, "oom-kill:constraint=")) {
        const char *comm = behind(behind(text, ",task_memcg="), ",task=");
        const char *pid =
            comm ? memrchr(comm, ',', (size_t)((strrchr(comm, ',') ?: comm) - comm)) : NULL;
        take_process(line, KERNEL_OOM_SUMMARY, comm, pid, text_after(pid, ",pid="));
        take_cgroup(line, behind(text, ",task_memcg="), ",task=");
    } else if ((rest = behind(text, "ut of memory: Killed process ")
                           ?: behind(text, "(oom_kill_allocating_task): Killed process "))) {
        take_process(line, KERNEL_OOM_VICTIM, behind(rest, " ("), strstr(rest, ") total-vm:"),
                     rest);
    } else if ((rest = text_after(text, "cgroup: fork rejected by pids controller in "))) {
        line->event = KERNEL_ABOUT_CGROUP;
        take_cgroup(line, rest, "\n");
    } else if (text_after(text, "audit: type=1326 ") || text_after(text, "audit: type=1400 ")) {
        const char *comm = behind(text, " comm=\"");
        take_process(line, KERNEL_AUDIT, comm, comm ? strchr(comm, '"') : NULL,
                     behind(text, " pid="));
    } else if ((rest = text_after(text, "INFO: task ")) &&
               strstr(rest, " blocked for more than ")) {
        const char *colon = memrchr(rest, ':', (size_t)(strstr(rest, " blocked for more") - rest));
        take_process(line, KERNEL_HUNG_TASK, rest, colon, colon ? colon + 1 : NULL);
    }
}

/* "PRIORITY,SEQUENCE,USEC,FLAGS;TEXT\n", and then lines that describe a device. */
bool kernel_line_parse(const char *record, struct kernel_line *line)
{
    uint64_t numbers[3];
    const char *text = strchr(record, ';');
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        if (!text || scan_u64(&record, &numbers[i]) < 0 || *record++ != ',')
            return false;
    if (numbers[0] > LOG_DEBUG)
        return false;
    *line = (struct kernel_line){.level = (int)numbers[0], .uptime_usec = numbers[2]};
    snprintf(line->text, sizeof(line->text), "%.*s", (int)strcspn(text + 1, "\n"), text + 1);
    classify(line);
    return true;
}

uint64_t kernel_time_to_realtime(uint64_t uptime_usec)
{
    return realtime_usec() - monotonic_usec() + uptime_usec;
}
