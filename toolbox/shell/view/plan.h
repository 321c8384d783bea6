/* Everything that a view takes, opened and checked while still on the host. */
#pragma once

#include "collect/files/stopped.h"
#include "container/enter/credentials.h"
#include "shell/view/view.h"

/* Unused descriptors are -1. */
struct view_plan {
    const struct view_request *request;
    struct buffer busybox;
    int root_fd, mounts_fd; /* the container's root, and the namespace that it is mounted in */
    int uts_fd, user_fd;    /* its namespaces of those types, where they are not ours */
    struct stopped_files stopped;
    struct string_list stuck_mounts; /* their paths in the container */
    struct credentials *credentials;
};

/* Close the plan afterwards, also after a failure. */
int view_plan_make(const struct view_request *request, struct view_plan *plan, struct error *err);
void view_plan_close(struct view_plan *plan);
