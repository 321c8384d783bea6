/* What the kinds of evidence share while they are gathered from one container at one moment. */
#pragma once

#include "collect/proc/descriptors.h"
#include "collect/proc/threads.h"
#include "collect/processes.h"
#include "evidence/evidence.h"
#include "sample/survey.h"

struct gathering {
    const struct target *target;
    const struct sampler *sampler; /* NULL if no process is alive */
    enum window_end end;
    /* For a kind that is gathered in a worker during the window: when that should be done. */
    uint64_t deadline_usec;
    const int *stop_fd;    /* readable once the window has ended */
    void *started;         /* what the kind's start() gave */
    bool *daemon_hangs;    /* shared by all containers */
    bool profiles_any_use; /* see struct observation */

    bool has_processes, has_descriptors;
    struct process_list processes;
    struct descriptor_list descriptors;
    struct thread_list *threads; /* one for each process */
    uint64_t threads_read_at_usec;
    char *processes_problem, *descriptors_problem, *threads_problem;
};

/* Whether the caller of a worker has stopped watching. */
bool gathering_is_over(const struct gathering *gathering);
/* Waits for that long, or less. Returns false, and does not wait, once the window is over. */
bool gathering_pause(const struct gathering *gathering, uint64_t usec);

/* Each is read on first use. The problem is set if the list is empty or incomplete. */
const struct process_list *gathering_processes(struct gathering *gathering, const char **problem);
const struct descriptor_list *gathering_descriptors(struct gathering *gathering,
                                                    const char **problem);
/* Of one of those processes. The list is empty if they cannot be read. */
const struct thread_list *gathering_threads(struct gathering *gathering,
                                            const struct process *process);
void gathering_free(struct gathering *gathering);

static inline struct figure figure_of_pid(pid_t pid)
{
    return figure_of((uint64_t)pid);
}
