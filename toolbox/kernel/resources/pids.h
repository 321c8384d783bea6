/* The pids controller, which counts threads as well as processes. */
#pragma once

#include "kernel/resources/limit.h"

struct pids_usage {
    struct figure current;
    struct figure refused; /* forks that a limit turned down */
    struct tightest_limit max;
};

/* -EOPNOTSUPP if the controller is off. An ancestor's limit is filled in even then. */
int pids_read(const struct cgroup_chain *chain, struct pids_usage *pids, struct error *err);
