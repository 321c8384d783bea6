/*
 * A stopped container's files: its layers and volumes, mounted read-only in a mount namespace that
 * no process is in. It holds nothing else, and ends when its descriptor is closed.
 */
#pragma once

#include "container/target.h"
#include "kernel/capabilities.h"

#define STOPPED_FILES_CAPABILITIES                                                                 \
    (INSPECT_CAPABILITIES | CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_SYS_CHROOT))

/* A zeroed one is closed. */
struct stopped_files {
    bool is_open;
    int root_fd, namespace_fd, top_layer_fd;
    char *mountinfo;
    struct string_list missing_volumes; /* their paths in the container */
    bool has_user_namespace;            /* then its files' owners are not the ids that it saw */
};

/* Whether it is stopped, and its runtime keeps its files. */
bool target_has_stopped_files(const struct target *target);
/* It waits no longer than a worker does. */
int stopped_files_open(const struct target *target, struct stopped_files *files, struct error *err);
/* Removing the container empties the view, and must not pass for an empty directory. */
bool stopped_files_were_removed(const struct stopped_files *files);
void stopped_files_close(struct stopped_files *files);
