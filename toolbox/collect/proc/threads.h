/* The threads of a process. Nothing here blocks. */
#pragma once

#include "collect/processes.h"

struct thread {
    pid_t host_tid;
    pid_t tid;       /* as the container sees it */
    pid_t inner_tid; /* as its process does, which differs in a nested PID namespace */
    struct proc_stat stat;
    struct figure cpu_usec, wait_usec;
    struct figure runs;     /* how often it was put on a CPU */
    char wchan[WCHAN_SIZE]; /* as in struct process */
};

/* In order of tid. */
struct thread_list {
    VEC_OF(struct thread);
};

/* For the directory /proc/PID/task/TID. It leaves the times alone. */
int thread_read(const struct target *target, int thread_fd, struct thread *thread);
/* Replaces the list. A thread that exits meanwhile is left out; -ESRCH if the process has. */
int threads_collect(const struct target *target, const struct process *process,
                    struct thread_list *threads);
void thread_list_free(struct thread_list *threads);
