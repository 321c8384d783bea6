/* The kernel's log, and what those of its lines say that are about a process or a cgroup. */
#pragma once

#include "base/buffer.h"
#include "kernel/host.h"

enum kernel_event {
    KERNEL_OTHER,
    KERNEL_FAULT, /* a segfault or trap that the process did not handle */
    KERNEL_AUDIT, /* a denial by seccomp, AppArmor or SELinux */
    KERNEL_HUNG_TASK,
    KERNEL_ABOUT_CGROUP,
    /* The lines of an OOM report, in order. Only the summary names the cgroup. */
    KERNEL_OOM_BEGIN,
    KERNEL_OOM_USAGE,
    KERNEL_OOM_SUMMARY,
    KERNEL_OOM_VICTIM,
};

struct kernel_line {
    uint64_t uptime_usec;
    int level;
    char text[1024]; /* the kernel has escaped its control bytes */

    enum kernel_event event;
    pid_t host_pid; /* of a thread; 0 if it names none */
    char comm[16];
    size_t cgroup_start, cgroup_length; /* within the text */
};

/* Returns a descriptor at the oldest line, which poll() accepts. */
int kernel_log_open(const struct host *host, struct error *err);
/* 1 for a line, 0 if there is no more for now, or a negative errno. */
int kernel_log_next(int fd, struct kernel_line *line);

/* One record of /dev/kmsg. False if it is malformed, or if a program wrote it. */
bool kernel_line_parse(const char *record, struct kernel_line *line);

/* As `dmesg -T` reckons it. The log's clock is not corrected by NTP, so it drifts over weeks. */
uint64_t kernel_time_to_realtime(uint64_t uptime_usec);
