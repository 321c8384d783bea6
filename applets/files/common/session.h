/*
 * What the file applets share: their work runs under base/watchdog.h with the target's files open,
 * and a file that fails is reported while the rest go on, as in the standard tools.
 */
#pragma once

#include "cli/options.h"
#include "collect/accounts.h"
#include "collect/files/files.h"

/* CAP_SYS_ADMIN is also for /proc/sys, which is read inside the container's namespaces. */
#define FILE_CAPABILITIES STOPPED_FILES_CAPABILITIES

/* Reading stdin takes no container, so the session checks the target itself, if it opens it. */
#define READS_STDIN (APPLET_ACCEPTS_STOPPED | APPLET_ACCEPTS_SANDBOX)

struct file_session {
    struct invocation *call;
    struct output *out;
    struct files files;
    struct accounts accounts;
    int status;     /* the worst so far */
    bool is_silent; /* about files that fail */
};

struct file_job {
    /* Returns a status, which is weighed with the session's, or a negative errno. */
    int (*run)(struct file_session *session, void *context);
    /* Called from another thread if the work is given up. May be NULL. */
    void (*abandon)(void *context);
    void *context;
    bool shows_owners;
    bool reads_only_stdin;
};

int file_session_run(struct invocation *call, const struct file_job *job);

/* Prints "applet: path: reason" and worsens the status. Returns `result`. */
int session_complain(struct file_session *session, const char *path, int result);
/* files_locate(), with a complaint if it fails. */
int session_locate(struct file_session *session, const char *path, unsigned flags,
                   struct file_node *node);

/* The mount that a path lies on; NULL after a complaint. A mount point itself is not asked. */
const struct mount *session_find_mount(struct file_session *session, const char *path);

/* Says that the mounts of a stopped container are not those that it ran with. */
void warn_if_mounts_are_ours(const struct invocation *call);

/* Ends with NULL. */
const char *const *operands_or(const struct invocation *call, const char *const *fallback);
bool paths_are_stdin(const char *const *paths);
/* The last of these letters that was given as an option, or 0. */
int option_last_of(const struct invocation *call, const char *letters);
