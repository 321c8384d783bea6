/* Sampling a target's processes, or one process's tree, again and again. */
#pragma once

#include "collect/processes.h"

struct tree_watch {
    const struct target *target;
    /* The top of the tree; with a host_pid of 0, the tree is every member of the target. */
    struct process root;
    bool only_root;
    /* The last sample. A process in it stays in the tree, even once its parent has exited. */
    struct process_list processes;
};

/* Takes a sample, with each process's CPU use since the last. cgdbg itself is never in it. */
int tree_watch_sample(struct tree_watch *watch, unsigned reads, struct error *err);
/*
 * The first sample, over an interval. The costly reads are made while that passes. Ctrl-C ends the
 * interval early.
 */
int tree_watch_begin(struct tree_watch *watch, unsigned reads, uint64_t interval_usec,
                     uint64_t *covered_usec, struct error *err);
void tree_watch_free(struct tree_watch *watch);

struct tree_kill {
    int signal;
    const struct pid_list *spared; /* sorted, as the target numbers them */
    struct pid_list signalled;     /* likewise; filled in */
};

/*
 * Signals every process of the tree. It stops them first, until no new one appears, so that a tree
 * which is still forking cannot outrun it. It carries on past a refusal, and then fails.
 */
int tree_watch_kill(struct tree_watch *watch, struct tree_kill *kill, struct error *err);

/* Signals that very process, through a descriptor. -ESRCH if it is gone. */
int process_send_signal(const struct host *host, const struct process *process, int signal);
