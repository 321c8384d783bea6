/* The lines of the kernel's log that concern one container. */
#pragma once

#include "container/target.h"
#include "kernel/kernel_log.h"

struct own_kernel_line {
    struct kernel_line line;
    /* It names the container's cgroup or PID. Otherwise only a name, a time or a signal fits. */
    bool is_certain;
};

struct own_kernel_lines {
    VEC_OF(struct own_kernel_line);
};

enum tie {
    TIE_NONE,
    TIE_PROBABLE,
    TIE_CERTAIN,
};

/* A zeroed one is closed. */
struct kernel_lines_reader {
    const struct target *target;
    int fd;
    uint64_t oldest_usec; /* of the log, since the epoch; 0 before a line has been read */

    struct own_kernel_lines report; /* an OOM report's lines ahead of its summary */
    pid_t victim;                   /* that the last summary named */
    enum tie victim_tie;
    struct pid_list threads;
    struct string_list names;
    bool knows_members;
};

int kernel_lines_open(struct kernel_lines_reader *reader, const struct target *target,
                      struct error *err);
/* Adds those that have been written since the last call. */
int kernel_lines_read(struct kernel_lines_reader *reader, struct own_kernel_lines *lines,
                      struct error *err);
void kernel_lines_close(struct kernel_lines_reader *reader);
void own_kernel_lines_free(struct own_kernel_lines *lines);

/* Whether the line may have been written between those times since the epoch, if they are known. */
bool kernel_line_is_within(const struct kernel_line *line, struct figure from_usec,
                           struct figure to_usec);
