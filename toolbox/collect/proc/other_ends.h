/* Who is at the other end of a wait: a lock's holder, a pipe's reader, a FUSE server, a tracer. */
#pragma once

#include "collect/proc/wait_objects.h"

struct other_end {
    const struct wait_object *wait; /* the caller sets it */
    pid_t host_pid;                 /* 0 if nobody was found */
    int fd;                         /* negative if it has none */
    bool has_inherited;             /* a lock that another process took */
    char lock_type[8];
    char call[24]; /* that its main thread is in */
};

bool wait_has_other_end(const struct wait_object *wait);
/* Whether two such waits have the same one. */
bool waits_share_other_end(const struct wait_object *a, const struct wait_object *b);

/* Looks among the members first, and then for a short time among all the host's processes. */
void other_ends_find(const struct host *host, const struct process_list *members,
                     struct other_end *ends, size_t count);
