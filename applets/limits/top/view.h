/* What `top` is looking at, and its latest figures: live, or at one moment of the recording. */
#pragma once

#include "applets/common/survey.h"
#include "applets/limits/top/thread_usage.h"

enum level {
    LEVEL_CONTAINERS,
    LEVEL_PROCESSES,
    LEVEL_THREADS,
    LEVEL_COUNT,
};

struct view {
    struct invocation *call;
    uint64_t delay_usec;
    enum level level;

    struct survey survey; /* below LEVEL_CONTAINERS, of call->target alone */
    struct process_list processes;
    struct thread_usages threads;
    /* Whose threads these are. Only its PIDs and stat are set; host_pid is 0 for every process. */
    struct process threads_of;

    /* A container that was picked from the list, and is call->target until it is left. */
    struct target picked;
    char *picked_spec;
};

void view_close(struct view *view);

/* Takes the first figures: over a short window, or from the moment that was asked for. */
int view_begin(struct view *view);
/* Waits until they are due, and takes the next. Ctrl-C shortens the wait. */
int view_advance(struct view *view);
uint64_t view_due_usec(const struct view *view);
/* In the past: goes to the nearest round that is at least that far away, and so across a gap. */
int view_step(struct view *view, bool goes_back, uint64_t distance_usec);
uint64_t view_time_usec(const struct view *view);

/* These change the level. */
int view_pick_container(struct view *view, const struct subject *subject);
int view_leave_container(struct view *view);
/* With NULL, the threads of every process. Not in the past. */
int view_list_threads(struct view *view, const struct process *process);
void view_leave_threads(struct view *view);
