/*
 * Short visits to a target's network, UTS or IPC namespace: enter, open what is needed there, and
 * leave. A socket or a /proc/sys file stays with the namespace that it was opened in.
 */
#pragma once

#include <sched.h>

#include "container/target.h"

/* Sets which CLONE_NEW* types this process may visit. The dispatcher calls it for each applet. */
void namespaces_allow_only(int types);

/* A zeroed one has gone nowhere. */
struct namespace_visit {
    bool is_away;
    int home_fd;
};

#define AUTO_LEAVE AUTO(namespace_leave)

/* Needs CAP_SYS_ADMIN, unless we are in that namespace already. */
int namespace_enter(const struct target *target, int type, struct namespace_visit *visit,
                    struct error *err);
/* The same for a namespace that is held open. The owner's name is for the message. */
int namespace_enter_fd(const struct host *host, int fd, int type, const char *owner,
                       struct namespace_visit *visit, struct error *err);
void namespace_leave(struct namespace_visit *visit);

/* socket(), in the target's network namespace. Returns the descriptor or a negative errno. */
int target_socket(const struct target *target, int domain, int type, int protocol,
                  struct error *err);
