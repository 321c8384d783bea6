/*
 * Running busybox with a container's files as its root. The view is a copy of the container's
 * mounts in namespaces of our own, so the container sees none of it. It takes three processes:
 *
 *   the caller   stays on the host, and relays input, output and signals (view.c)
 *   init         PID 1 of the view; mounts (root.c, seal.c), then gives up its rights (init.c)
 *   busybox      init's child; when it ends, so does everything in the view
 */
#pragma once

#include "cli/applet.h"
#include "container/enter/relay.h"

/* Our own files are beneath the view's /dev, so that every other directory is as it was. */
#define VIEW_OWN "/dev/.cgdbg"
#define VIEW_PROFILE VIEW_OWN "/profile"

#define VIEW_CAPABILITIES                                                                          \
    (INSPECT_CAPABILITIES | CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_SYS_CHROOT) |               \
     CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_SETPCAP) |                   \
     CAPABILITY(CAP_MKNOD))

struct view_request {
    const struct host *host;
    const struct target *target; /* NULL for an empty root */
    const char *target_spec;     /* for the prompt and for suggested commands; may be NULL */
    const struct applet_set *applets;
    const char *directory; /* NULL for / */
    bool is_writable;

    const char *const *words; /* the name of one of busybox's tools, and its arguments */
    enum relay_keys keys;
    /* If set, and stdin is not the terminal: stdin is a script, and busybox reads this first. */
    const char *script_start;
};

/* Returns busybox's status. It drops capabilities for good, so a caller with more to do forks. */
int view_run(const struct view_request *request, struct error *err);

/* For a program that is not meant to wait for the keyboard, or to read the caller's own input. */
void view_give_no_input(void);
