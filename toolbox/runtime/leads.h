/*
 * The processes that discovery looks at. A host can have thousands, and only a few of them lead to
 * a container: its first process, and the shim or monitor above that.
 */
#pragma once

#include "kernel/host.h"

enum reach {
    /* The containers that have a cgroup of their own. It costs a few reads for each cgroup. */
    REACH_CGROUPS,
    /* Also those that have only a PID namespace. It costs one system call for each process. */
    REACH_LIVE,
    /* Also the daemons that run no container now. Every process is a lead. */
    REACH_ALL,
};

struct leads {
    struct pid_list pids; /* sorted */
    bool is_everyone;     /* at any reach, where the processes are too few to be worth choosing */
    int problem;          /* a negative errno if /proc could not be listed */
    struct pid_list daemons; /* the runtimes' processes that discovery last found */

    /* For leads_find_again(): all processes, at two earlier moments. */
    struct pid_list settled, recent;
    uint64_t recent_usec;
};

/* Replaces the PIDs. */
void leads_find(const struct host *host, enum reach reach, struct leads *leads);
/* The same, and also the last daemons and the processes that have started since earlier calls. */
void leads_find_again(const struct host *host, enum reach reach, struct leads *leads);
/* Adds a process and its ancestors. */
void leads_add(const struct host *host, pid_t pid, struct leads *leads);
void leads_free(struct leads *leads);

/*
 * A number that changes when a container starts or ends. It goes by mount namespaces, so other
 * things change it too, and it runs ahead of an engine's files.
 */
uint64_t leads_fingerprint(const struct host *host, const struct leads *leads);

/* 0 if it has none, or is gone. */
pid_t parent_of(const struct host *host, pid_t pid);
